"""Django's test databases: their names, and copies that spare the migrations."""
