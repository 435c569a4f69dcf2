from django import forms

from library.models import Book, Review


class SearchForm(forms.Form):
    text = forms.CharField(label="Title or author", required=False, min_length=2, max_length=20)
    genre = forms.ChoiceField(required=False, choices=[("", "Any"), ("novel", "Novels"), ("verse", "Poems")])

    def narrow(self, books):
        if not self.is_valid():
            return books.none()
        if self.cleaned_data["genre"]:
            books = books.filter(genre=self.cleaned_data["genre"])
        return books.matching(self.cleaned_data["text"])


class BookForm(forms.ModelForm):
    copies = forms.IntegerField(min_value=1, max_value=9, initial=1)

    class Meta:
        model = Book
        fields = ("title", "author", "isbn", "genre", "copies")

    def clean_title(self):
        return " ".join(self.cleaned_data["title"].split())


class ReviewForm(forms.ModelForm):
    class Meta:
        model = Review
        fields = ("stars", "text")

    def clean(self):
        if self.cleaned_data.get("stars") == 1 and not self.cleaned_data.get("text"):
            self.add_error("text", "Say what was wrong.")
        return self.cleaned_data


class SuggestionForm(forms.Form):
    email = forms.EmailField(error_messages={"invalid": "We cannot write to that."})
    title = forms.CharField(max_length=40, help_text="The book that we should buy")
    urgent = forms.BooleanField(required=False)

    def subject(self):
        if self.cleaned_data["urgent"]:
            return f"Urgent: {self.cleaned_data['title']}"
        return self.cleaned_data["title"]
