// The pickers, buttons, pointer and keys of the event graphs, and the page's address.

/** A browser limits how often the address may change, so it follows a drag only once that rests this long. */
const REST_MILLISECONDS = 150;

/** Keeps the view in the address's query, since links between sections use its fragment. Gives a function that
 * makes a change a step of the history. */
function keepInAddress(graphs) {
  let timer;
  const save = (method) => {
    clearTimeout(timer);
    const address = new URL(location);
    Object.entries(graphs.state()).forEach(([name, value]) => address.searchParams.set(name, value));
    address.hash = "events";
    try {
      history[method](null, "", address);
    } catch {
      // A page that is shown inside another may have no address of its own.
    }
  };
  const restore = () => {
    graphs.restore(Object.fromEntries(new URLSearchParams(location.search)));
    clearTimeout(timer);
  };
  graphs.onMove = () => {
    clearTimeout(timer);
    timer = setTimeout(save, REST_MILLISECONDS, "replaceState");
  };
  addEventListener("popstate", restore);
  restore();
  return (change) => {
    change();
    save("pushState");
  };
}

function listenToControls(graphs, asStep) {
  const buttons = {
    "pan-left": () => graphs.pan(-0.4),
    "pan-right": () => graphs.pan(0.4),
    "zoom-in": () => graphs.zoom(ZOOM),
    "zoom-out": () => graphs.zoom(1 / ZOOM),
    "show-all": () => graphs.show(graphs.bounds()),
    "reset-view": () => graphs.reset(),
  };
  Object.entries(buttons).forEach(([id, action]) => byId(id).addEventListener("click", action));
  const pick = () => asStep(() => graphs.pick(graphs.pickers[1].value));
  graphs.pickers.forEach((picker) => picker.addEventListener("change", pick));
  byId("clock").addEventListener("change", (change) => asStep(() => graphs.switchClock(change.target.value)));
  addEventListener("resize", () => graphs.room() !== graphs.width && graphs.draw());
}

function listenToPicture(graphs) {
  const { area } = graphs;
  let draggedFrom = null;
  area.addEventListener("pointerdown", (pointer) => {
    if (pointer.button !== 0) return;
    draggedFrom = pointer.clientX;
    area.setPointerCapture(pointer.pointerId);
    graphs.pointAt(pointer);
  });
  area.addEventListener("lostpointercapture", () => (draggedFrom = null));
  area.addEventListener("pointermove", (pointer) => {
    if (draggedFrom === null) return graphs.pointAt(pointer);
    graphs.pan((draggedFrom - pointer.clientX) / graphs.panels[0].width);
    draggedFrom = pointer.clientX;
  });
  area.addEventListener("pointerleave", (pointer) => pointer.pointerType === "mouse" && graphs.select(null));
  // A plain turn of the wheel is left to scroll the page.
  const turn = (wheel) => {
    const { panel, x } = graphs.under(wheel);
    if (wheel.ctrlKey || wheel.metaKey)
      graphs.zoom(ZOOM ** Math.max(-1, Math.min(1, -wheel.deltaY / 60)), x / panel.width);
    else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) graphs.pan(wheel.deltaX / panel.width);
    else return;
    wheel.preventDefault();
  };
  area.addEventListener("wheel", turn, { passive: false });
  area.addEventListener("keydown", (key) => {
    if (!key.ctrlKey && !key.metaKey && !key.altKey && graphs.press(key.key)) key.preventDefault();
  });
  area.addEventListener(
    "focus",
    () => area.matches(":focus-visible") && graphs.goTo(0, graphs.focusIn(graphs.pair.runs[0])),
  );
  area.addEventListener("blur", () => graphs.select(null));
}

if (DATA) {
  const graphs = new Graphs();
  listenToControls(graphs, keepInAddress(graphs));
  listenToPicture(graphs);
}
