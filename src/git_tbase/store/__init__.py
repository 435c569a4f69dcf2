"""What tbase remembers between runs. Only this package knows SQL.

`store.py` is the way in. Beneath it are `database.py` (transactions and recovery), `schema.py` (tables and
migrations), `pages.py` (how records share their content) and `codec.py` (the model as JSON).
"""
