"""The chat page, in Chromium."""

import base64
import json
import re
from contextlib import contextmanager

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from support import tiny_embedders, tiny_towers
from support.browser import PLAIN_HOST, chromium
from support.relay import Relay
from support.scripted_model import write_scripted
from support.servers import Server, user, wait_until
from support.tiny_towers import PICTURES

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script><b>a & 😀</b>'
WORDS = ["Alpha", " beta", " gamma", " delta."]
REPLY = "".join(WORDS)
CODE = "all: a<b>.c\n\tcc -o 'x' && true\n\n# " + "wide " * 40 + "end"
MARKDOWN = [
    "## Title\n\nSome **bold** and `<i>`.\n\n",
    f"```make\n{CODE}\n```\n\n",
    "| Name | Bits |\n|---|--:|\n| " + "q" * 90 + " | 4 |\n\n",
    "3. one\n\n4. two\n\n- [x] done\n\n> quoted",
]


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, url):
        self.browser.get(url)
        self.wait_for("#scroller[aria-busy=false]")

    def reload(self):
        self.browser.refresh()
        self.wait_for("#scroller[aria-busy=false]")

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def devtools(self, command, **parameters):
        return self.browser.execute_cdp_cmd(command, parameters)

    def find(self, selector):
        """The last that matches."""
        return self.browser.find_elements(By.CSS_SELECTOR, selector)[-1]

    def click(self, selector):
        self.find(selector).click()

    def values(self, selector, name):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])", selector, name)

    def texts(self, selector):
        return self.values(selector, "textContent")

    def wait_for(self, selector):
        wait_until(lambda: self.texts(selector))

    def expect(self, selector, texts):
        try:
            wait_until(lambda: self.texts(selector) == texts)
        finally:
            assert self.texts(selector) == texts

    def write(self, message):
        self.find("#message").send_keys(message, Keys.ENTER)

    def wait_for_reply(self):
        wait_until(self.find("#send").is_displayed)

    def say(self, message):
        self.write(message)
        self.wait_for_reply()

    def configure(self, **fields):
        self.click("#open-settings")
        for name, value in fields.items():
            self.find(f"#settings [name={name}]").send_keys(value)
        self.click("#close-settings")

    def wait_until_saved(self):
        wait_until(lambda: self.run("return import('./page/store.js').then(m => m.store.unsavedChats.length == 0)"))

    def pasted(self):
        field = self.find("#message")
        field.clear()
        field.send_keys(Keys.CONTROL, "v")
        return field.get_property("value")

    def new_tab(self, url):
        self.browser.switch_to.new_window("tab")
        self.open(url)
        return self.browser.current_window_handle


@pytest.fixture
def page(driver):
    """A tab of its own, which leaves nothing stored."""
    first = driver.current_window_handle
    driver.switch_to.new_window("tab")
    driver.set_window_size(1200, 900)
    driver.get_log("browser")
    yield Page(driver)
    origin = driver.execute_script("return location.origin")
    complaints = [entry for entry in driver.get_log("browser") if entry["source"] != "network"]
    for handle in set(driver.window_handles) - {first}:
        driver.switch_to.window(handle)
        driver.close()
    driver.switch_to.window(first)
    driver.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"})
    assert complaints == []


@pytest.fixture(scope="module")
def server(lowbit, tmp_path_factory):
    with Server(
        lowbit, write_scripted(tmp_path_factory.mktemp("words"), WORDS), "-t", 1, "--alias", "words"
    ) as started:
        yield started


@pytest.fixture
def relay(page, server):
    """The page is open, on a model that says REPLY."""
    with Relay(server) as started:
        page.open(started.url)
        yield started


@pytest.fixture
def scripted(lowbit, tmp_path):
    return lambda pieces, *flags: Server(lowbit, write_scripted(tmp_path, pieces), "-t", 1, "--temp", 0, *flags)


@contextmanager
def half_a_reply(page, relay):
    relay.hold_at("beta")
    page.write("Hi")
    page.expect(".content p", ["Alpha beta"])
    yield
    relay.release()


def test_a_conversation_with_a_real_model_shows_its_speed(page, lowbit, smol):
    with Server(lowbit, smol, "--temp", 0, "-n", 30) as server:
        page.open(server.url)
        page.say("My name is Zanzibar.")
        page.say("What is my name?")
        first, second = page.texts(".content")
        assert first == server.chat("My name is Zanzibar.").choices[0].message.content.strip()
        assert "Zanzibar" in second
        assert re.fullmatch(r"[\d.]+ tokens/s · \d+ tokens · first after .* [1-9]\d+ cached", page.texts(".speed")[1])
        assert page.texts("#model") == [smol]
        assert page.browser.get_log("browser") == []


def test_everyones_text_stays_text(page, scripted):
    pieces = ["<think>", MARKUP + "!", "</think>", MARKUP[:20], MARKUP[20:], "\n\n<div>\n<style>*{}</style> <!-- c -->"]
    with scripted(pieces, "--alias", MARKUP) as server:
        page.open(server.url)
        page.say("<i>Hi</i> **you**")
        for _ in ("as it came", "from the storage"):
            page.expect("#model, .author", [MARKUP, MARKUP])
            assert page.texts("#chats a, .question") == ["<i>Hi</i> **you**"] * 2
            assert page.texts(".reasoning") == [MARKUP + "!"]
            assert page.find(".content").text == MARKUP + pieces[-1][1:]
            assert page.texts("body :is(img, script, style, b, i, strong)") == []
            assert page.browser.title == "lowbit"
            page.reload()


def test_links_are_safe_and_pictures_are_not_loaded(page, scripted):
    safe = "[a](https://a.invalid/) [b](mailto:b@b.invalid) ![<c>](http://c.invalid/c.png) [d][later] "
    unsafe = "[e](javascript:alert(1)) [f](data:text/html,x) [g](/metrics) [h](tel:1) ![i](data:image/png;base64,AAAA)"
    with scripted([safe, unsafe, "\n\n[later]: http://d.invalid/"]) as server:
        page.open(server.url)
        page.say("Hi")
        assert page.texts(".content") == ["a b <c> d e f g h i"]
        targets = ["https://a.invalid/", "mailto:b@b.invalid", "http://c.invalid/c.png", "http://d.invalid/"]
        assert page.values(".content a", "href") == targets
        assert page.values(".content a", "rel") == ["noopener noreferrer"] * 4
        assert page.texts("img") == []


def test_the_sanitizer_holds_if_the_parser_lets_markup_through(page, relay):
    page.run("const html = arguments[0]; marked.use({ renderer: { paragraph: () => `<p>${html}</p>` } })", MARKUP)
    page.say("Hi")
    assert page.values(".content", "innerHTML") == ["<p>a &amp; 😀</p>"]
    # The policy objects to the handler even in the sanitizer's inert copy.
    assert all("Content Security Policy" in entry["message"] for entry in page.browser.get_log("browser"))


@pytest.mark.parametrize("host", ["127.0.0.1", PLAIN_HOST])
def test_markdown_is_shown_and_copied(page, scripted, host):
    with scripted(MARKDOWN) as server:
        page.open(server.url.replace("127.0.0.1", host))
        assert page.run("return 'clipboard' in navigator") == (host != PLAIN_HOST)
        page.say("Hi")
        assert page.texts(".content :is(h2, strong, p code, .code-bar, pre)") == ["Title", "bold", "<i>", "make", CODE]
        assert page.texts("th, td[align=right], blockquote p") == ["Name", "Bits", "4", "quoted"]
        assert page.values(".content ol", "start") == [3] and page.values(".content input", "checked") == [True]
        page.click(".code .copy")
        page.expect("#announcement", ["Copied."])
        assert page.pasted() == CODE
        page.click(".assistant .actions .copy")
        wait_until(lambda: page.pasted() == "".join(MARKDOWN))


def test_a_growing_reply_is_not_parsed_again_and_again(page, relay):
    script = """return import("./page/markdown.js").then(({ MarkdownView }) => {
      const [text] = arguments, growing = new MarkdownView(), whole = new MarkdownView();
      whole.showFinished(text);
      let parsed = 0;
      marked.use({ walkTokens(token) { parsed += token.raw.length; } });
      new MarkdownView().showFinished(text);
      const once = parsed;
      let first;
      for (let end = 0; end < text.length + 23; end += 23) {
        growing.showUnfinished(text.slice(0, end));
        first ??= growing.element.querySelector("pre");
      }
      return [parsed / once, growing.element.innerHTML, whole.element.innerHTML, growing.element.contains(first)];
    })"""
    passes, grown, whole, kept_its_nodes = page.run(script, ("".join(MARKDOWN) + "\n\n") * 40)
    # Parsing everything at each step would make about 400 passes.
    assert passes < 20 and grown == whole and kept_its_nodes


def test_the_end_is_followed_until_the_user_scrolls_up(page, scripted):
    pieces = [f"{name}\n\n" * 60 for name in ("first", "second")]
    gap = "const s = document.getElementById('scroller'); return s.scrollHeight - s.scrollTop - s.clientHeight"
    frames = "return new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    with scripted(pieces) as server, Relay(server) as relay:
        page.open(relay.url)
        relay.hold_at("first")
        page.write("Hi")
        wait_until(lambda: len(page.texts(".content p")) == 60 and page.run(gap) < 2)
        page.run(frames)
        page.run("document.getElementById('scroller').scrollTop = 100")
        page.run(frames)
        relay.release()
        page.wait_for_reply()
        page.run(frames)
        assert len(page.texts(".content p")) == 120 and page.values("#scroller", "scrollTop") == [100]


def test_reasoning_is_folded_away(page, scripted):
    with scripted(["<think>", "Let me see.", "</think>", "Yes."]) as server:
        page.open(server.url)
        page.say("Hi")
        assert page.texts(".content") == ["Yes."] and not page.find(".reasoning").is_displayed()
        page.find("summary").send_keys(Keys.ENTER)
        assert page.find(".reasoning").text == "Let me see."


def test_settings_are_sent_and_kept_and_empty_ones_are_left_out(page, relay):
    page.say("Hi")
    bare = {"model": "words", "messages": user("Hi"), "stream": True, "stream_options": {"include_usage": True}}
    assert relay.chats == [bare]

    numbers = {"temperature": 0, "max_tokens": 9, "top_k": 3, "top_p": 0.5, "min_p": 0.25, "seed": 7}
    numbers |= {"repetition_penalty": 1.5, "presence_penalty": -0.5, "frequency_penalty": 0.5}
    page.configure(system="Be brief.", thinking="Off", **{name: str(value) for name, value in numbers.items()})
    page.open(relay.url)
    page.say("Hi")
    others = {"messages": [{"role": "system", "content": "Be brief."}, *user("Hi")], "enable_thinking": False}
    assert relay.chats[1] == bare | numbers | others and page.texts(".content") == [REPLY]

    page.click("#open-settings")
    page.click("#reset-sampling")
    page.find("[name=top_p]").send_keys("7")
    page.click("#close-settings")
    assert page.find("#settings").is_displayed()
    page.find("[name=top_p]").send_keys(Keys.ESCAPE)
    wait_until(lambda: page.values("[name=top_p]", "value") == [""])
    page.click("#new-chat")
    page.say("Hi")
    assert relay.chats[2] == bare | others


def test_only_models_that_chat_are_offered_and_the_choice_is_kept(page, lowbit, tmp_path):
    models = [tiny_embedders.write_folder(tmp_path / name, name) for name in ("bert", "bert-reranker")]
    models[1:1] = [write_scripted(tmp_path / name, [f"I am {name}."]) for name in ("one", "two")]
    with Server(lowbit, *models, "-t", 1) as server:
        page.open(server.url)
        page.say("Who?")
        page.expect("#model option", ["one", "two"])
        page.find("#model").send_keys("two")
        page.say("And now?")
        assert page.texts(".content, .author") == ["I am one.", "one", "I am two.", "two"]
        page.reload()
        page.expect("#model :checked", ["two"])
    with Server(lowbit, models[0], "-t", 1) as server:
        page.open(server.url)
        page.expect("#error", ["The server offers no model that can chat."])


def test_pictures_are_attached_pasted_dropped_and_kept(page, lowbit, tmp_path):
    give = """const [type, data] = arguments, files = new DataTransfer();
      files.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "x", { type: "image/webp" }));
      const options = { clipboardData: files, dataTransfer: files, bubbles: true };
      const event = new (type == "paste" ? ClipboardEvent : DragEvent)(type, options);
      document.getElementById("message").dispatchEvent(event);
    """
    webp = """const canvas = Object.assign(document.createElement("canvas"), { width: 4096, height: 1024 });
      return canvas.toDataURL("image/webp").split(",")[1]"""
    tiny_towers.write_folder(tmp_path / "model", "smolvlm")
    with Server(lowbit, tmp_path / "model", "-t", 1, "-n", 3) as server, Relay(server) as relay:
        page.open(relay.url)
        page.find("#files").send_keys(str(PICTURES / "wide.png"))
        for way in ("paste", "drop"):
            page.run(give, way, page.run(webp))
        wait_until(lambda: page.values("#attached img", "naturalWidth")[1:] == [2048, 2048])
        assert not page.find("#no-vision").is_displayed()
        page.click("#attached .close")
        page.run(give, "paste", base64.b64encode(b"text").decode())
        page.expect("#error", ["x is not a picture that this browser can read."])
        page.say("What?")
        *pictures, text = relay.chats[0]["messages"][0]["content"]
        urls = [part["image_url"]["url"] for part in pictures]
        assert text == {"type": "text", "text": "What?"} and urls[0] == tiny_towers.data_url("wide.png")
        assert len(urls) == 2 and urls[1].startswith("data:image/jpeg;")
        assert "3 tokens" in page.texts(".speed")[0] and page.texts("#attached img") == []
        page.reload()
        assert page.values(".user img", "src") == urls
        page.click(".edit")
        page.click(".editor .close")
        page.click(".editor .primary")
        page.wait_for_reply()
        assert relay.chats[1]["messages"][0]["content"] == [pictures[0], text]


def test_a_refused_message_goes_back_to_the_composer(page, relay):
    page.say("Hi")
    page.find("#files").send_keys(str(PICTURES / "wide.png"))
    wait_until(page.find("#no-vision").is_displayed)
    page.say("What?")
    assert "picture" in page.find("#error").text
    assert page.values("#message", "value") == ["What?"] and len(page.texts("#attached img")) == 1
    page.wait_until_saved()
    page.reload()
    assert page.texts(".question, .content") == ["Hi", REPLY]


def test_editing_and_regenerating_keep_the_earlier_versions(page, relay):
    page.say("One")
    page.say("Two")
    page.click(".regenerate")
    page.wait_for_reply()
    assert relay.chats[2] == relay.chats[1] and page.find(".assistant .version").text == "2/2"

    page.click(".user:first-child .edit")
    page.browser.switch_to.active_element.send_keys(" less", Keys.ESCAPE)
    assert page.texts(".question") == ["One", "Two"]
    page.browser.switch_to.active_element.send_keys(Keys.ENTER)
    page.browser.switch_to.active_element.send_keys(" more", Keys.ENTER)
    page.wait_for_reply()
    assert relay.chats[3]["messages"] == user("One more")
    page.reload()
    assert page.texts(".question, .content") == ["One more", REPLY]
    page.click(".user .previous")
    page.say("Three")
    assert [message["content"] for message in relay.chats[4]["messages"]] == ["One", REPLY, "Two", REPLY, "Three"]


@pytest.mark.parametrize("mark", ["limit of tokens", "you stopped", "connection", "reloaded"])
def test_a_reply_that_is_cut_off_is_marked_and_kept(page, relay, mark):
    if mark == "limit of tokens":
        page.configure(max_tokens="2")
        page.say("Hi")
    else:
        with half_a_reply(page, relay):
            assert page.texts(".ending") == [""]
            {"you stopped": page.find("#stop").click, "connection": relay.cut, "reloaded": page.reload}[mark]()
            page.wait_for_reply()
    for _ in ("as it came", "from the storage"):
        assert page.texts(".content") == ["Alpha beta"]
        assert re.match(f"Cut off: .*{mark}", page.find(".ending").text)
        page.reload()
    page.say("Go on")
    assert relay.chats[1]["messages"][1] == {"role": "assistant", "content": "Alpha beta"}


def test_chats_are_listed_switched_and_deleted(page, relay):
    with half_a_reply(page, relay):
        page.click("#new-chat")
        assert page.texts("#log") == [""] and page.find("#welcome").is_displayed()
        page.say("Second")
    assert page.texts("#chats a") == ["Second", "Hi"] and relay.chats[1]["messages"] == user("Second")
    page.click("#chats a")
    page.expect(".question, .content, .ending", ["Hi", REPLY, ""])
    assert page.texts("[aria-current=page]") == ["Hi"]

    page.click("#chats .delete")
    page.browser.switch_to.alert.dismiss()
    page.reload()
    assert page.texts("#chats a, .question") == ["Second", "Hi", "Hi"]
    page.click("#chats .delete")
    page.browser.switch_to.alert.accept()
    page.expect("#chats a, .question", ["Second"])
    page.reload()
    assert page.texts("#chats a, .question") == ["Second"]


def test_two_tabs_share_their_chats_and_overwrite_nothing(page, relay):
    first = page.browser.current_window_handle
    with half_a_reply(page, relay):
        second = page.new_tab(page.browser.current_url)
        page.expect(".content", ["Alpha beta"])
        assert "another tab" in page.find(".ending").text
        page.say("Meanwhile")
    page.expect(".question, .content", ["Hi", REPLY, "Meanwhile", REPLY])
    page.click("#new-chat")
    page.say("Other")
    page.browser.switch_to.window(first)
    page.expect("#chats a", ["Other", "Hi"])
    page.reload()
    assert page.texts("#chats a, .question, .content") == ["Other", "Hi", "Hi", REPLY, "Meanwhile", REPLY]

    page.click("#new-chat")
    with half_a_reply(page, relay):
        page.browser.switch_to.window(second)
        page.expect("#chats a", ["Hi", "Other", "Hi"])
        page.click("#chats li:first-child .delete")
        page.browser.switch_to.alert.accept()
        page.browser.switch_to.window(first)
        page.expect("#chats a, .question", ["Other", "Hi"])
    page.reload()
    assert page.texts("#chats a") == ["Other", "Hi"]


def test_a_full_storage_is_reported_and_saving_resumes(page, server, tmp_path):
    page.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    with Relay(server) as relay:
        page.browser.get(f"{relay.url}/health")
        page.devtools("Storage.overrideQuotaForOrigin", origin=relay.url, quotaSize=1)
        page.open(relay.url)
        page.say("One")
        wait_until(lambda: "storage is full" in page.find("#unsaved").text)
        assert page.run("return !dispatchEvent(new Event('beforeunload', { cancelable: true }))")
        page.click("#download")
        file = tmp_path / "lowbit-chats.json"
        wait_until(lambda: file.exists() and file.stat().st_size)
        assert [message["content"] for message in json.loads(file.read_text())[0]["messages"]] == ["One", REPLY]

        page.devtools("Storage.overrideQuotaForOrigin", origin=relay.url)
        page.say("Two")
        wait_until(lambda: not page.find("#unsaved").is_displayed())
        page.reload()
        assert page.texts(".question, .content") == ["One", REPLY, "Two", REPLY]


def test_a_chat_that_could_not_be_read_outlives_a_failed_message(page, relay):
    page.say("Hi")
    fail_once = """if (!sessionStorage.hasFailed) {
      const getAllOfStore = IDBObjectStore.prototype.getAll;
      const fail = () => { sessionStorage.hasFailed = 1; throw new Error("unreadable"); };
      IDBObjectStore.prototype.getAll = function (range) { return range ? fail() : getAllOfStore.call(this); };
    }"""
    page.devtools("Page.addScriptToEvaluateOnNewDocument", source=fail_once)
    page.reload()
    wait_until(lambda: "could not be read" in page.find("#error").text)
    page.run("window.fetch = () => Promise.reject(new Error('no server'))")
    page.say("Again")
    wait_until(lambda: page.find("#message").get_property("value") == "Again")
    page.reload()
    page.expect(".question, .content", ["Hi", REPLY])


def test_a_chat_can_be_deleted_while_nothing_can_be_written(page, relay):
    page.say("Hi")
    page.wait_until_saved()
    page.run("IDBObjectStore.prototype.put = () => { throw new DOMException('Full', 'QuotaExceededError') }")
    page.click("#chats .delete")
    page.browser.switch_to.alert.accept()
    page.expect("#chats a", [])
    page.reload()
    assert page.texts("#chats a") == []


def test_it_works_without_any_storage_and_says_so(page, server):
    refuse = """for (const name of ["indexedDB", "localStorage"])
      Object.defineProperty(window, name, { get() { throw new DOMException("Refused", "SecurityError"); } })"""
    page.devtools("Page.addScriptToEvaluateOnNewDocument", source=refuse)
    page.open(server.url)
    assert "unavailable" in page.find("#unsaved").text
    page.configure(max_tokens="1")
    assert "cannot save this setting" in page.find("#error").text
    page.say("One")
    page.click("#new-chat")
    page.click("#chats a")
    page.expect(".question, .content", ["One", "Alpha"])
    page.click("#chats .delete")
    page.browser.switch_to.alert.accept()
    page.expect("#chats a, .question", [])


def test_the_theme_follows_the_system_unless_one_is_chosen(page, relay):
    def is_dark():
        return int(re.search(r"\d+", page.find("body").value_of_css_property("background-color"))[0]) < 128

    assert not is_dark()
    page.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    wait_until(is_dark)
    page.configure(theme="Light")
    page.reload()
    assert not is_dark()


def test_a_phones_screen_holds_everything(page, scripted):
    page.devtools("Emulation.setDeviceMetricsOverride", width=375, height=667, deviceScaleFactor=1, mobile=True)
    with scripted(MARKDOWN, "--alias", "long-name-" * 9) as server:
        page.open(server.url)
        page.say("w" * 100)
        assert page.values("html, header, #scroller", "scrollWidth") == [375] * 3
        assert page.values("html", "scrollHeight") == [667] and min(page.values("pre, .table", "scrollWidth")) > 375
        assert not page.find("#sidebar").is_displayed()
        page.click("#menu")
        page.click("#new-chat")
        assert page.texts("#log") == [""] and not page.find("#sidebar").is_displayed()
        page.click("#open-settings")
        assert page.values("#settings", "scrollWidth") == page.values("#settings", "clientWidth")


def test_on_a_touch_screen_enter_starts_a_new_line(page, relay):
    page.devtools("Emulation.setTouchEmulationEnabled", enabled=True)
    page.find("#message").send_keys("a", Keys.ENTER, "b")
    page.click("#send")
    page.expect(".question, .content", ["a\nb", REPLY])


def test_the_keyboard_is_enough_and_every_control_has_a_name(page, relay):
    wait_until(lambda: page.browser.switch_to.active_element == page.find("#message"))
    relay.hold_at("beta")
    page.browser.switch_to.active_element.send_keys("a", Keys.SHIFT, Keys.ENTER, Keys.NULL, "b", Keys.ENTER)
    page.expect(".question, .content", ["a\nb", "Alpha beta"])
    page.browser.switch_to.active_element.send_keys("next", Keys.ENTER, Keys.ESCAPE)
    page.expect("[role=status]", ["Alpha beta Cut off: you stopped this reply."])
    assert page.values("#message", "value") == ["next"] and len(relay.chats) == 1
    for scope in ("body", "#settings"):
        controls = page.browser.find_elements(By.CSS_SELECTOR, f"{scope} :is(a, button, input, select, textarea)")
        names = [control.accessible_name for control in controls if control.is_displayed()]
        assert len(names) > 8 and all(names)
        page.run("document.getElementById('open-settings').click()")


def test_the_key_is_asked_for_and_not_stored_and_stop_cancels(page, lowbit, smol):
    with Server(lowbit, smol, "--api-key", "secret", "--ignore-eos", "--max-tps", 20) as server:
        page.open(server.url)
        page.say("Count.")
        assert "API key" in page.find("#error").text and page.values("#message", "value") == ["Count."]
        page.expect("#chats a", [])
        page.find("#key").send_keys("secret")
        page.click("#send")
        wait_until(lambda: any(page.texts(".content")))
        page.click("#stop")
        key = {"Authorization": "Bearer secret"}
        wait_until(lambda: b"lowbit_running_choices 0" in server.request("GET", "/metrics", None, key).data)
        assert page.find("#send").is_displayed() and not page.find("#error").is_displayed()
        page.reload()
        page.expect("#error", ["The server needs an API key."])
        assert "secret" not in page.run("return JSON.stringify([localStorage, sessionStorage, document.cookie])")
