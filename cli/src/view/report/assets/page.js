// The theme button, copying commands, saving figures, and the sign that something scrolls.

const byId = (id) => document.getElementById(id);

/** An SVG element. A string among the children becomes text, whatever it holds. */
function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) {
    made.setAttribute(attribute, typeof value === "number" ? Math.round(value * 100) / 100 : value);
  }
  made.append(...children);
  return made;
}

function setDark(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  byId("theme").setAttribute("aria-pressed", isDark);
}

/** The file has dark ink on white, whatever the page's theme. */
function saveFigure(figure) {
  const picture = figure.querySelector("svg").cloneNode(true);
  picture.removeAttribute("aria-hidden");
  picture.querySelectorAll(".cursor").forEach((cursor) => cursor.remove());
  picture.setAttribute("color", "#1b1f24");
  picture.prepend(shape("rect", { width: "100%", height: "100%", fill: "white" }));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(
    new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" }),
  );
  link.download = `${figure.dataset.name}.svg`;
  link.click();
}

const element = (name, properties) => Object.assign(document.createElement(name), properties);

function addCopyButton(command) {
  const button = element("button", { type: "button", className: "copy", textContent: "Copy", ariaLive: "polite" });
  const row = element("span", { className: "copyable" });
  command.replaceWith(row);
  row.append(command, button);
  // Unlike navigator.clipboard, this also works on a page that is served without https.
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(command);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}

/** A phone hides its scroll bars. */
function addScrollHint(box) {
  const hint = element("p", { className: "scroll-hint", textContent: "Scroll sideways for more →", hidden: true });
  box.before(hint);
  new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth + 1)).observe(box);
}

document.querySelectorAll(".command").forEach(addCopyButton);
document.querySelectorAll("div.scroll").forEach(addScrollHint);
setDark(document.documentElement.classList.contains("dark"));
byId("theme").addEventListener("click", () => setDark(!document.documentElement.classList.contains("dark")));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", (change) => setDark(change.matches));
for (const button of document.querySelectorAll("button.save")) {
  button.addEventListener("click", () => saveFigure(button.closest("figure")));
}
