"""Recording what each test depends on. `impact/needs.py` lists the needs that these modules write."""
