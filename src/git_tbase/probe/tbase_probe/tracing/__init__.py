"""Recording what each test depends on.

A dependency is a string such as `fn:shop/cart.py:total`; `selection/dependencies.py`
lists the kinds. The observers in this folder give each one to the `Recorder`, which adds it to the
innermost open `Scope` and writes finished scopes to the `Stream`.
"""
