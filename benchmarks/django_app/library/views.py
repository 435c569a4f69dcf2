from datetime import date

from django.conf import settings
from django.contrib.auth.decorators import login_required, permission_required
from django.contrib.auth.mixins import LoginRequiredMixin, PermissionRequiredMixin
from django.core.mail import send_mail
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse_lazy
from django.views import generic
from django.views.decorators.http import require_GET, require_POST

from library.forms import BookForm, ReviewForm, SearchForm, SuggestionForm
from library.models import Author, Book, Loan


class BookList(generic.ListView):
    template_name = "library/books.html"
    context_object_name = "books"
    paginate_by = 3

    def get_queryset(self):
        return SearchForm(self.request.GET).narrow(Book.objects.listed())

    def get_context_data(self, **kwargs):
        return super().get_context_data(search=SearchForm(self.request.GET), **kwargs)


class BookDetail(generic.DetailView):
    queryset = Book.objects.filter(withdrawn=False)
    template_name = "library/book.html"


class AuthorDetail(generic.DetailView):
    model = Author
    template_name = "library/author.html"


class AddBook(PermissionRequiredMixin, generic.CreateView):
    permission_required = "library.add_book"
    form_class = BookForm
    template_name = "library/form.html"


class EditBook(PermissionRequiredMixin, generic.UpdateView):
    permission_required = "library.change_book"
    model = Book
    form_class = BookForm
    template_name = "library/form.html"


class MyLoans(LoginRequiredMixin, generic.ListView):
    template_name = "library/loans.html"
    context_object_name = "loans"

    def get_queryset(self):
        return self.request.user.loans.filter(returned=False)


class Suggest(generic.FormView):
    form_class = SuggestionForm
    template_name = "library/form.html"
    success_url = reverse_lazy("books")

    def form_valid(self, form):
        send_mail(form.subject(), "", form.cleaned_data["email"], ["buyer@example.com"])
        return super().form_valid(form)


@login_required
def review(request, slug):
    book = get_object_or_404(Book, slug=slug)
    form = ReviewForm(request.POST or None)
    if form.is_valid():
        book.reviews.update_or_create(reader=request.user, defaults=form.cleaned_data)
        return redirect(book)
    return render(request, "library/form.html", {"form": form})


@require_POST
@login_required
def borrow(request, slug):
    book = get_object_or_404(Book, slug=slug)
    if book.on_shelf < 1:
        return HttpResponse("No copy is in", status=409)
    if request.user.loans.filter(returned=False).count() >= settings.MOST_LOANS:
        return HttpResponse("Too many loans", status=409)
    book.loans.create(reader=request.user)
    return redirect("loans")


@require_POST
@permission_required("library.change_loan", raise_exception=True)
def take_back(request, pk):
    Loan.objects.filter(pk=pk).update(returned=True)
    return redirect("overdue")


@permission_required("library.chase_loan", raise_exception=True)
def overdue(request):
    loans = Loan.objects.filter(returned=False, due__lt=date.today())
    return render(request, "library/overdue.html", {"loans": loans})


@require_GET
def stock(request):
    return JsonResponse({book.slug: book.on_shelf for book in Book.objects.listed()})
