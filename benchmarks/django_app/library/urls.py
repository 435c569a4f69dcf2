from django.contrib.auth.views import LoginView
from django.urls import include, path
from django.views.generic import RedirectView, TemplateView

from library import views

book_patterns = [
    path("", views.BookDetail.as_view(), name="book"),
    path("edit/", views.EditBook.as_view(), name="edit-book"),
    path("review/", views.review, name="review"),
    path("borrow/", views.borrow, name="borrow"),
]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="books", permanent=True)),
    path("about/", TemplateView.as_view(template_name="library/about.html"), name="about"),
    path("login/", LoginView.as_view(template_name="library/form.html", next_page="loans"), name="login"),
    path("books/", views.BookList.as_view(), name="books"),
    path("books/new/", views.AddBook.as_view(), name="add-book"),
    path("books/<slug:slug>/", include(book_patterns)),
    path("authors/<int:pk>/", views.AuthorDetail.as_view(), name="author"),
    path("loans/", views.MyLoans.as_view(), name="loans"),
    path("loans/overdue/", views.overdue, name="overdue"),
    path("loans/<int:pk>/return/", views.take_back, name="take-back"),
    path("suggest/", views.Suggest.as_view(), name="suggest"),
    path("stock.json", views.stock, name="stock"),
]
