"""`opkiln run --profile`, `opkiln verify` and `opkiln report`."""

import re
import unittest
from html.parser import HTMLParser

import numpy as np
from making import FOLDER, OPKILN, QUICK, ModelBuilder, attempt, run
from making_tflite import TfliteBuilder
from opkiln.network.inspect.verify import departure
from test_tflite import pool, weights, window

MARKUP = '</td><script>document.title = "run"</script><b x="&amp;'


def setUpModule():
    d = ModelBuilder()
    x = d.Abs(d.input(MARKUP, [1, 8, 20, 20]), name=MARKUP)
    x = d.MaxPool(x, kernel_shape=[2, 2], name="pool")
    x = d.Conv(x, d.noise(32, 8, 5, 5), name="heavy")
    x = d.Reshape(d.ReduceMax(x, [2], name="largest"), [15, 1, 32])
    d.save("inner", d.RNN(x, d.noise(1, 4, 32, scale=0.01), d.noise(1, 4, 4), hidden_size=4))
    np.save(FOLDER / "inner.npy", d.noise(1, 8, 20, 20))
    run(*OPKILN, "compile", "inner.onnx", "-o", "inner", *QUICK)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


class Profile(unittest.TestCase):
    def test_the_slow_layer_shows(self):
        rows = run(*OPKILN, "run", "inner", "inner.npy", "--profile").splitlines()[1:-1]
        shares = {row: float(re.search(r"([\d.]+)%", row)[1]) for row in rows}
        self.assertAlmostEqual(sum(shares.values()), 100, delta=1)
        slowest = max(shares, key=shares.get)
        self.assertRegex(slowest, r'GOP/s +1x32x15x15 +conv2d f32 .*"heavy"')
        milliseconds, rate = map(float, re.findall(r"[\d.]+", slowest)[1:4:2])
        self.assertAlmostEqual(milliseconds * rate, 2e-6 * 32 * 225 * 200, delta=milliseconds / 10)
        self.assertIn("(15 turns)", "".join(rows))

    def test_a_folder_of_another_release_says_what_to_do(self):
        run("cp", "-r", "inner", "older")
        (FOLDER / "older/.inner.layers").unlink()
        done = attempt(*OPKILN, "run", "older", "inner.npy", "--profile")
        self.assertIn("compile the model again", done.stderr)


class Verify(unittest.TestCase):
    def test_it_agrees(self):
        said = run(*OPKILN, "verify", "inner.onnx", *QUICK, "inner.npy")
        self.assertIn("agrees with ONNX Runtime on the given inputs", said)

    def test_it_names_the_first_layer_that_is_not_exact(self):
        done = attempt(*OPKILN, "verify", "inner.onnx", "--tolerance=0", *QUICK)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r'first layer that departs is number \d+, conv2d .*"heavy"')

    def test_against_litert(self):
        d = TfliteBuilder()
        x = d.MAX_POOL_2D(d.input([1, 9, 9, 8]), **pool((2, 2), (1, 1)))
        x = d.CONV_2D(x, d.constant(d.noise((6, 5, 5, 8))), d.constant(d.noise((6,))), **window())
        file = d.save("inner", d.SOFTMAX(x, beta=1.0))
        self.assertIn("agrees with LiteRT on random", run(*OPKILN, "verify", file, *QUICK))
        done = attempt(*OPKILN, "verify", file, "--tolerance=0", *QUICK)
        self.assertRegex(done.stderr, r"first layer that departs is number \d+, conv2d")

    def test_what_is_no_number_departs_from_a_number(self):
        right = np.float32([np.nan, np.inf, 2])
        self.assertEqual(departure(right, right), 0)
        self.assertEqual(departure(np.float32([np.nan, np.inf, 1]), right), 0.5)
        for wrong in [0, np.inf, 2], [np.nan, -np.inf, 2], [np.nan, np.inf, np.nan], [2]:
            self.assertEqual(departure(np.float32(wrong), right), np.inf)


class Report(unittest.TestCase):
    def test_in_a_browser(self):
        run(*OPKILN, "report", "inner", "-o", "report.html")
        browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={FOLDER}/browser"]
        browser += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = Page(run(*browser, "--dump-dom", (FOLDER / "report.html").as_uri()))
        tags = [tag for tag, _ in page.elements]
        self.assertIn(MARKUP, page.texts)
        self.assertEqual({"script", "b", "link", "img"} & set(tags), set())
        self.assertIn("Share", page.texts)
        rows = {f"#{each['id']}" for tag, each in page.elements if tag == "tr" and each}
        self.assertLessEqual({each["href"] for tag, each in page.elements if tag == "a"}, rows)
        self.assertGreater(tags.count("rect"), 3)

    def test_of_firmware_it_has_no_times(self):
        d = TfliteBuilder()
        x = d.input([1, 6, 6, 4], np.int8, (0.1, 0))
        for _ in range(2):
            x = d.CONV_2D(x, *weights(d, x, (4, 3, 3, 4)), **window(), quantizer=(0.3, 0))
        run(*OPKILN, "compile", d.save("distant", x), "-o", "distant", "--cross-file=cortex-m4")
        run(*OPKILN, "report", "distant", "-o", "distant.html")
        texts = Page((FOLDER / "distant.html").read_text()).texts
        self.assertIn(f"{2 * 36 * 144:,}", texts)
        self.assertNotIn("Share", texts)
