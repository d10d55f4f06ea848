"""Headless Chromium, for the tests of pages."""

import shutil

from selenium import webdriver

# A name for the loopback address under which a page is not a secure context, as if it came from another host.
PLAIN_HOST = "lowbit.internal"


def chromium():
    """It can reach nothing but this machine."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.add_argument(f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
