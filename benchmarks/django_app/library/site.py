"""A context processor and a middleware, which Django finds by their names in the settings."""

from django.conf import settings
from django.http import HttpResponse


def name(request):
    return {"library_name": settings.LIBRARY_NAME}


def closed_for_stocktaking(get_response):
    def middleware(request):
        if settings.STOCKTAKING and request.method == "POST":
            return HttpResponse("Closed for stocktaking", status=503)
        return get_response(request)

    return middleware
