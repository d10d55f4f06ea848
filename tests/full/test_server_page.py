"""The chat page, in Chromium."""

import re

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from support.browser import chromium
from support.scripted_model import write_scripted
from support.servers import Server, wait_until

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script><b>&amp; 😀</b>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    return [element.get_property("textContent") for element in browser.find_elements(By.CSS_SELECTOR, selector)]


def say(browser, message):
    find(browser, "#message").send_keys(message, Keys.ENTER)
    wait_until(lambda: find(browser, "#send").is_displayed())


def test_a_conversation_with_a_real_model_shows_its_speed(browser, lowbit, smol):
    with Server(lowbit, smol, "--temp", 0, "-n", 30) as server:
        browser.get(server.url)
        say(browser, "My name is Zanzibar.")
        say(browser, "What is my name?")
        first, second = texts(browser, ".content")
        assert first == server.chat("My name is Zanzibar.").choices[0].message.content
        assert "Zanzibar" in second
        assert re.fullmatch(
            r"[\d.]+ tokens/s · \d+ tokens · first after .* [1-9]\d+ cached", texts(browser, ".speed")[1]
        )
        assert texts(browser, "#model") == [smol]
        assert browser.get_log("browser") == []
        find(browser, "#clear").click()
        assert texts(browser, "#log") == [""]


def test_everyones_text_stays_text(browser, lowbit, tmp_path):
    model = write_scripted(tmp_path, ["<think>", MARKUP + "!", "</think>", MARKUP[:20], MARKUP[20:]])
    with Server(lowbit, model, "--temp", 0, "--alias", MARKUP) as server:
        browser.get(server.url)
        say(browser, "<i>Hi</i>")
        assert texts(browser, "#model, .user, .reasoning, .content") == [MARKUP, "<i>Hi</i>", MARKUP + "!", MARKUP]
        assert browser.find_elements(By.CSS_SELECTOR, "body :is(img, script, b, i)") == []
        assert browser.title == "lowbit"


def test_the_key_is_asked_for_and_stop_cancels(browser, lowbit, smol):
    with Server(lowbit, smol, "--api-key", "secret", "--ignore-eos", "--max-tps", 20) as server:
        browser.get(server.url)
        say(browser, "Count.")
        assert "API key" in find(browser, "#error").text
        assert find(browser, "#message").get_property("value") == "Count."
        find(browser, "#key").send_keys("secret")
        find(browser, "#send").click()
        wait_until(lambda: any(texts(browser, ".content")))
        find(browser, "#stop").click()
        key = {"Authorization": "Bearer secret"}
        wait_until(lambda: b"lowbit_running_choices 0" in server.request("GET", "/metrics", None, key).data)
        assert find(browser, "#send").is_displayed() and not find(browser, "#error").is_displayed()
