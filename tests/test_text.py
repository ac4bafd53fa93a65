import pytest

import sgsim
from sgsim.text import decode

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", ["plain", "Größe", "цена", "Δt", "价格上", "€", "🙂"])
def test_names_survive_in_tables_and_study_files(name, encoding, tmp_path):
    (tmp_path / "t.csv").write_text(f"{name},y\n1,2\n3,5\n4,4\n", encoding=encoding)
    assert sgsim.Design.from_csv(tmp_path / "t.csv", "y").features == (name,)
    study = f'# {name}\n[design]\nn = 5\np = 2\n[estimators."{name}"]\nname = "ridge"\n'
    assert decode(study.encode(encoding), "TOML") == study


@pytest.mark.parametrize("text", ["Größe €,y\n1,2\n", "é,y\r1,2\r", "ab\0\0,y\n1,2\n", "é = 12"])
def test_windows_text_is_not_taken_for_utf_16(text):
    assert decode(text.encode("cp1252"), "CSV") == text
