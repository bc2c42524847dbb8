//! Headless Chromium, driven by the DevTools protocol over a pipe.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};
use tempfile::TempDir;

/// Only a hang takes this long, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    home: TempDir,
    session: Option<String>,
    calls: u64,
    events: Vec<Value>,
    page: String,
    faults: Vec<String>,
}

impl Browser {
    pub fn start() -> Self {
        let home = TempDir::new().unwrap();
        // SAFETY: geteuid has no preconditions.
        let is_root = unsafe { libc::geteuid() } == 0;
        // Chromium reads from descriptor 3 and writes to 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#, "sh"])
            .arg(chromium())
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", home.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(home.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let mut output = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        thread::spawn(move || output.try_for_each(|bytes| sender.send(serde_json::from_slice(&bytes).unwrap())));
        let (events, page, faults) = Default::default();
        let mut browser = Self { process, messages, home, session: None, calls: 0, events, page, faults };

        let downloads = json!({"behavior": "allow", "downloadPath": browser.home.path(), "eventsEnabled": true});
        browser.call("Browser.setDownloadBehavior", downloads);
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].clone();
        let attached = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        browser.session = attached["sessionId"].as_str().map(str::to_owned);
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.emulate(1280, "light");
        browser
    }

    /// Sets the window's width and the colour scheme that the user prefers.
    pub fn emulate(&mut self, width: u32, scheme: &str) {
        let metrics = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn open(&mut self, file: &Path) {
        self.page = format!("file://{}", file.display());
        self.events.clear();
        self.call("Page.navigate", json!({"url": self.page}));
        self.wait_for(|event| event["method"] == "Page.loadEventFired");
    }

    pub fn emulate_printing(&mut self) {
        let features = json!([{"name": "prefers-color-scheme", "value": "dark"}]);
        self.call("Emulation.setEmulatedMedia", json!({"media": "print", "features": features}));
    }

    /// Goes to this address, and then to an empty page and back.
    pub fn open_leave_and_return(&mut self, address: &str) {
        for url in ["about:blank", address, "about:blank"] {
            self.page = address.split('#').next().unwrap().to_owned();
            self.events.clear();
            self.call("Page.navigate", json!({"url": url}));
            self.wait_for(|event| event["method"] == "Page.loadEventFired");
        }
        let history = self.call("Page.getNavigationHistory", json!({}));
        let previous = &history["entries"][history["currentIndex"].as_u64().unwrap() as usize - 1];
        self.events.clear();
        self.call("Page.navigateToHistoryEntry", json!({"entryId": previous["id"]}));
        self.wait_for(|event| event["method"] == "Page.frameNavigated");
        self.evaluate("new Promise(function look(done) { document.readyState === 'complete' ? setTimeout(done) : setTimeout(look, 10, done) })");
    }

    /// The value of an expression, in which `$` and `$$` find elements.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let finders = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];";
        let expression = format!("{{ {finders} {expression} }}");
        let answer = self
            .call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].clone()
    }

    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!("$({selector:?}).textContent")).as_str().unwrap().to_owned()
    }

    /// The middle of an element, once it is scrolled into view.
    #[track_caller]
    pub fn locate(&mut self, selector: &str) -> (f64, f64) {
        let middle = self.evaluate(&format!(
            "$({selector:?}).scrollIntoView({{block: 'center'}}); const box = $({selector:?}).getBoundingClientRect();
             [box.x + box.width / 2, box.y + box.height / 2]"
        ));
        serde_json::from_value(middle).unwrap()
    }

    pub fn point(&mut self, (x, y): (f64, f64)) {
        self.call("Input.dispatchMouseEvent", json!({"type": "mouseMoved", "x": x, "y": y}));
    }

    /// Turns the wheel away from the reader, with Ctrl held.
    pub fn zoom_with_wheel(&mut self, (x, y): (f64, f64)) {
        let event = json!({"type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": -120, "modifiers": 2});
        self.call("Input.dispatchMouseEvent", event);
    }

    pub fn drag(&mut self, from: (f64, f64), to: (f64, f64)) {
        self.point(from);
        for (kind, (x, y), buttons) in [("mousePressed", from, 1), ("mouseMoved", to, 1), ("mouseReleased", to, 0)] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "buttons": buttons, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let middle = self.locate(selector);
        self.drag(middle, middle);
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "ArrowLeft" => (37, ""),
            "ArrowUp" => (38, ""),
            "ArrowRight" => (39, ""),
            "ArrowDown" => (40, ""),
            _ => (0, key),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Clicks something that saves a file, and reads that file.
    pub fn download(&mut self, selector: &str, name: &str) -> String {
        self.events.clear();
        self.click(selector);
        self.wait_for(|event| event["method"] == "Browser.downloadProgress" && event["params"]["state"] == "completed");
        fs::read_to_string(self.home.path().join(name)).unwrap()
    }

    /// The console's messages, the uncaught errors, and the requests for anything but the page itself, so far.
    pub fn faults(&mut self) -> Vec<String> {
        self.evaluate("0");
        std::mem::take(&mut self.faults)
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.as_str().into();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        let id = self.calls;
        let answer = self.wait_for(|message| message["id"] == id);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].clone()
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(place) = self.events.iter().position(&is_wanted) {
                return self.events.remove(place);
            }
            let message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|cause| {
                panic!("Chromium is silent ({cause}): {}", fs::read_to_string(self.home.path().join("stderr")).unwrap())
            });
            let is_fault = match message["method"].as_str() {
                Some("Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded") => true,
                Some("Network.requestWillBeSent") => message["params"]["request"]["url"] != self.page,
                _ => false,
            };
            self.faults.extend(is_fault.then(|| message.to_string()));
            self.events.push(message);
        }
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().unwrap();
    }
}

fn chromium() -> PathBuf {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut paths =
        ["chromium", "chromium-browser"].iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
    paths.find(|path| path.is_file()).expect("Chromium is not on PATH; `make test` installs what the tests need")
}
