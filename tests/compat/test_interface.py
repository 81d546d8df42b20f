"""No route, field, flag, setting or name that a release showed its users is gone or stricter."""

import copy
import inspect
import re

import pytest
from typer.testing import CliRunner

import pickwell_client
from pickwell.cli.app import app
from pickwell.settings import Settings
from tests.compat.interface import describe
from tests.compat.release import pinned_releases
from tests.compat.schemas import Comparison
from tests.docs.pages import assert_python_is_as_shown
from tests.support.service import Service

# By the page that a release had for its Python client: where its list of calls begins and ends.
CLIENT_PAGES = {
    "docs/python.md": r"## Reference.*",
    "docs/clients.md": r"\| Call \| Returns .*?\n## ",
}

# Breaks on paper only, each as its message ends: what worked in the release works as it did.
CORRECTED = (
    "simulate.--runs has another default",  # Another flag now decides it. See the test below.
)
# Real breaks, likewise. Each has its upgrade step in CHANGELOG.md.
BROKEN_ON_PURPOSE = ("timezone has another default",)
# A slot may now be a refusal, but only with `partial` or with caps, which 1.0 did not have. The
# fields of a filled slot are still compared, as the answer of /choose.
SLOT_FIELD = re.compile(r"POST /choose/batch 200\.items\[]\.\w+ (is gone|may be left out)")


def breaks(faults):
    known = (*CORRECTED, *BROKEN_ON_PURPOSE)
    real = (f for f in faults if not (f.endswith(known) or SLOT_FIELD.fullmatch(f)))
    return sorted(set(real))


@pytest.fixture(scope="module", params=pinned_releases(), ids=str)
def released(request):
    return request.param.load("interface")


@pytest.fixture(scope="module")
def today():
    with Service() as service, service.client() as client:
        return describe() | {"openapi": client.get("/openapi.json").raise_for_status().json()}


def test_every_route_takes_and_gives_what_it_did(released, today):
    assert not breaks(Comparison(released["openapi"], today["openapi"]).of_routes())


def test_every_command_takes_the_flags_that_it_did(released, today):
    assert released["commands"].keys() <= today["commands"].keys()
    for words, old in released["commands"].items():
        new = today["commands"][words]
        assert not breaks(Comparison(old, new).of_input(old, new, words))


def test_a_simulation_still_has_200_runs_unless_told():
    command = "simulate --rates 0.3,0.5 --policy uniform --decisions 100"
    unsaid, same, fewer = (
        CliRunner().invoke(app, f"{command} {flag}", catch_exceptions=False).stdout
        for flag in ("", "--runs 200", "--runs 10")
    )
    assert unsaid == same != fewer


def test_every_setting_takes_what_it_did(released, today):
    old, new = released["settings"], today["settings"]
    assert new["prefix"] == old["prefix"]
    assert not breaks(Comparison(old, new).of_input(old, new, "settings"))


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("host", "::", "::"),
        ("port", "", 8000),
        ("demo", "1", True),
        ("log_level", " WARNING", "warning"),
        ("cors_origins", "*", ["*"]),
        ("cors_origins", "https://A.example/, app://b:81", ["https://a.example", "app://b:81"]),
        ("trusted_proxies", "*", ["*"]),
        ("trusted_proxies", "10.0.0.0/8 ::1", ["10.0.0.0/8", "::1"]),
    ],
)
def test_a_setting_is_read_as_it_was_in_ways_that_no_schema_tells(monkeypatch, name, text, value):
    monkeypatch.setenv(f"PICKWELL_{name.upper()}", text)
    assert getattr(Settings(), name) == value


# 1.0 had none.
WITH_A_CLIENT = pinned_releases()[1:]


def client_page_of(released):
    [path] = CLIENT_PAGES.keys() & released["manual"].keys()
    return path


@pytest.mark.parametrize("released", WITH_A_CLIENT, ids=str, indirect=True)
def test_the_client_has_every_name_that_its_manual_showed(released):
    path = client_page_of(released)
    [reference] = re.findall(CLIENT_PAGES[path], released["manual"][path], re.DOTALL)
    calls = re.findall(r"^\| `([a-z_]+)\((.*?)\)`", reference, re.MULTILINE)
    assert len(calls) >= 8
    for client in (pickwell_client.Pickwell, pickwell_client.AsyncPickwell):
        for name, arguments in calls:
            keywords = {"timeout", *re.findall(r"(\w+)=", arguments)}
            assert keywords <= _keywords_of(name), (client, name)
            assert callable(getattr(client, name))
    classes = set(re.findall(r"`([A-Z][a-z]\w+)[`(]", reference))
    assert classes and classes <= set(pickwell_client.__all__)


def _keywords_of(call):
    return set(inspect.signature(getattr(pickwell_client.AsyncPickwell, call)).parameters)


@pytest.mark.slow
@pytest.mark.parametrize("released", WITH_A_CLIENT, ids=str, indirect=True)
@pytest.mark.parametrize("page", ["README.md", None], ids=["readme", "client"])
def test_programs_written_from_the_manual_still_run(released, page, tmp_path):
    (kept := tmp_path / "page.md").write_text(released["manual"][page or client_page_of(released)])
    assert_python_is_as_shown(kept)


@pytest.mark.parametrize(
    ("schema", "field", "change", "fault"),
    [
        ("ChooseRequest", "counted", None, "body.counted is gone"),
        ("ChooseRequest", "counted", {"default": False}, "counted has another default"),
        ("ChooseRequest", "experiment", {"maxLength": 127}, "stricter maxLength"),
        ("ChooseRequest", "experiment", {"pattern": "^a"}, "another pattern"),
        ("ChooseRequest", "force_arm", {"anyOf": [{"type": "string"}]}, "takes no null"),
        ("NewExperiment", "status", {"enum": ["active"]}, "status takes fewer values"),
        ("EpsilonGreedy", "epsilon", {"exclusiveMinimum": 0}, "epsilon has a stricter minimum"),
        ("ArmReport", "pulls", None, "arms[].pulls is gone"),
        ("ArmReport", "pulls", {"type": "string"}, "pulls may be string"),
    ],
)
def test_the_comparison_sees_a_break(schema, field, change, fault):
    old = pinned_releases()[0].load("interface")["openapi"]
    new = copy.deepcopy(old)
    for name, model in new["components"]["schemas"].items():
        if name.removesuffix("-Input") == schema and change:
            model["properties"][field] |= change
        elif name == schema:
            del model["properties"][field]
    assert any(fault in found for found in Comparison(old, new).of_routes())
