"""The files that make a Django project of some apps."""

SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}


def site(apps, start_method=None, database=SQLITE):
    """`start_method` is that of the workers under `--parallel`."""
    workers = f"__import__('multiprocessing').set_start_method({start_method!r})" if start_method else ""
    return {
        "manage.py": f"""
            import os, sys

            if __name__ == "__main__":
                os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
                {workers}
                from django.core.management import execute_from_command_line

                execute_from_command_line(sys.argv)
        """,
        "settings.py": f"""
            SECRET_KEY = "test"
            INSTALLED_APPS = {apps!r}
            ROOT_URLCONF = "routes"
            DATABASES = {{"default": {database!r}}}
            DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
            TEMPLATES = [{{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}}]
        """,
        "routes.py": f"""
            from importlib.util import find_spec
            from django.urls import include, path

            routed = [app for app in {apps!r} if find_spec(f"{{app}}.urls")]
            urlpatterns = [path(f"{{app}}/", include(f"{{app}}.urls")) for app in routed]
        """,
    }
