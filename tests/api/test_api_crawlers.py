"""Crawlers get an arm and count nothing; people and programs count."""

import pytest

from pickwell.access.crawlers import is_crawler
from tests.api.calls import GOOGLEBOT, Trial, ok

WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"


@pytest.mark.parametrize(
    "agent",
    [
        GOOGLEBOT,
        f"Mozilla/5.0 {WEBKIT}; compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm",
        f"Mozilla/5.0 {WEBKIT}; compatible; GPTBot/1.2; +https://openai.com/gptbot",
        "AdsBot-Google (+http://www.google.com/adsbot.html)",
        "facebookexternalhit/1.1",
        "WhatsApp/2.23.20.0",
        "Scrapy/2.11.0 (+https://scrapy.org)",
    ],
)
def test_a_crawler_is_known_by_its_name(agent):
    assert is_crawler(agent.encode())


@pytest.mark.parametrize(
    "agent",
    [
        *("", "curl/8.5.0", "Wget/1.21", "python-requests/2.32", "python-httpx/0.28", "node"),
        *("Go-http-client/2.0", "okhttp/4.12", "axios/1.7", "Java/21", "PostmanRuntime/7.4", "é"),
        "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
        f"Mozilla/5.0 (X11; Linux x86_64) {WEBKIT} HeadlessChrome/140.0.0.0 Safari/537.36",
        f"Mozilla/5.0 (Linux; Android 13; CUBOT P80) {WEBKIT} Chrome/140.0 Mobile Safari/537.36",
        f"Mozilla/5.0 (Linux; Android 14; wv) {WEBKIT} Chrome/140.0 Mobile MetaIAB Facebook",
        f"Mozilla/5.0 (Linux; Android 12) {WEBKIT} Mobile SogouMSE,SogouMobileBrowser/5.28",
    ],
)
def test_a_person_or_a_plain_program_is_no_crawler(agent):
    assert not is_crawler(agent.encode())


@pytest.mark.parametrize(("role", "counted"), [("browser", False), ("app", True)])
def test_a_crawler_s_choice_is_uncounted_with_a_browser_key_alone(as_role, role, counted):
    one = Trial(as_role("admin"))
    choose, flags = {"experiment": one.name}, "/ofrep/v1/evaluate/flags"

    def post(path, body):
        return ok(as_role(role).post(path, json=body, headers={"User-Agent": GOOGLEBOT}))

    answers = [
        post("/choose", choose),
        post("/choose/batch", {"items": [choose]})["items"][0],
        post(f"{flags}/{one.name}", {})["metadata"],
        post(flags, {"context": {"experiments": [one.name]}})["flags"][0]["metadata"],
    ]
    assert [answer["counted"] for answer in answers] == [counted] * 4
    assert one.total("pulls") == 4 * counted
