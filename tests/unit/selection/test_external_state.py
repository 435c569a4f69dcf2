from uuid import uuid4

from git_tbase.selection.external_state import of_generated


def test_a_random_id_counts_in_generated_data_and_not_in_generated_compiler_settings(tmp_path):
    (tmp_path / ".nuxt").mkdir()

    def digest(name, text):
        (tmp_path / ".nuxt" / name).write_text(text)
        return of_generated(tmp_path, f".nuxt/{name}")

    assert digest("tsconfig.json", f"./meta/{uuid4()}") == digest("tsconfig.json", f"./meta/{uuid4()}")
    assert digest("tsconfig.json", f"./meta/{uuid4()}") != digest("tsconfig.json", f"./other/{uuid4()}")
    assert digest("users.json", str(uuid4())) != digest("users.json", str(uuid4()))
