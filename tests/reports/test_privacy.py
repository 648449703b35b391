import pytest

from tempered_jax.reports import Report
from tempered_jax.reports.privacy import public_names, public_text


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The working folder is `job`, inside it."""
    (home := tmp_path / "o'neil" / "job").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home.parent))
    monkeypatch.chdir(home)
    return home.parent


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("HOME/job/my nets (2)/m.py:net", "my nets (2)/m.py:net"),
        ("HOME/other/m.py:net:cache=~/job/c,k=2", "m.py:net:cache=c,k=2"),
        ("sub/../../other/m.py:net", "m.py:net"),
        ("Pipeline(memory='HOME', files=['/srv/a/b'])", "Pipeline(memory='home', files=['b'])"),
        ("HOME/job/a.py vs /srv/b.py (/srv/c.py)", "a.py vs b.py (c.py)"),
        ("m:net:db=pg://me:secret@host/db", "m:net:db=pg://host/db"),
        ("m:net:db=file:///srv/a/b.db", "m:net:db=file:b.db"),
        *((text, text) for text in ("nets/m.py:net", "a / b", "sep='/'", "<b>1/2</b>", "k=.5")),
    ],
)
def test_paths_become_relative_or_bare_names(home, text, public):
    assert public_text(text.replace("HOME", str(home))) == public


def test_the_home_folder_stays_hidden_from_above(home, monkeypatch):
    monkeypatch.chdir(home.parent)
    assert public_text(f"{home}/job/m.py") == "m.py"


def test_names_stay_distinct():
    assert public_names(["/srv/a/m.py", "/srv/b/m.py"]) == ["m.py", "m.py (2)"]


def test_a_report_on_profiles_holds_no_path(planted, home):
    about = {"procedure": f"p(cache='{home}/c')", "task": f"{home}/t", "noise_model": f"{home}/n"}
    report = Report.from_profiles(planted(lambda noise, n: noise + 1 / n, **about))
    assert "neil" not in report.to_html() + str(report.to_dict())
