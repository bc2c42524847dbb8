// The theme button, and saving figures.

const byId = (id) => document.getElementById(id);

/** An SVG element. A string among the children becomes text, whatever it holds. */
function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) {
    element.setAttribute(attribute, typeof value === "number" ? Math.round(value * 100) / 100 : value);
  }
  element.append(...children);
  return element;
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

setDark(document.documentElement.classList.contains("dark"));
byId("theme").addEventListener("click", () => setDark(!document.documentElement.classList.contains("dark")));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", (change) => setDark(change.matches));
for (const button of document.querySelectorAll("button.save")) {
  button.addEventListener("click", () => saveFigure(button.closest("figure")));
}
