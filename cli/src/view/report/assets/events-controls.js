// The pickers, buttons, pointer and keys of the event graphs.

const PIXELS_PER_STEP = 28;
const LEAST_WIDTH = 260;
const ZOOM = 1.6;
/** How near to an event the pointer must be, in pixels. */
const REACH = 16;

class Graphs {
  constructor() {
    Object.assign(this, { area: byId("graphs"), pickers: [byId("left-run"), byId("right-run")] });
    this.picture = this.area.querySelector("svg");
    this.view = { clock: document.querySelector("#clock :checked").value };
    const { runs } = DATA.windows[0];
    this.offer(0, () => true, runs[0].name);
    this.pick(runs.at(1)?.name);
  }

  /** Fills a picker with the runs that pass `test`, by setting. */
  offer(side, test, chosen) {
    const settings = new Map();
    for (const { setting, runs } of DATA.windows) {
      if (!settings.has(setting)) settings.set(setting, new Map());
      runs.filter((run) => test(run.name)).forEach((run) => settings.get(setting).set(run.name, run));
    }
    const option = (run) =>
      new Option(`${run.name} (${run.isComplete ? `pattern ${run.pattern}` : "cut short"})`, run.name);
    const groups = [...settings]
      .filter(([, runs]) => runs.size)
      .map(([setting, runs]) => {
        const group = Object.assign(document.createElement("optgroup"), { label: setting });
        group.append(
          ...[...runs.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })).map(option),
        );
        return group;
      });
    this.pickers[side].replaceChildren(...groups);
    this.pickers[side].value = chosen;
  }

  /** Compares the left run with `wanted`, or with another if those two share no window. */
  pick(wanted) {
    const left = this.pickers[0].value;
    const others = comparable(left);
    const right = others.has(wanted) ? wanted : ([...others].find((name) => name !== left) ?? left);
    this.offer(1, (name) => others.has(name), right);
    this.pair = compare([left, right]);
    byId("events-summary").textContent = summary(this.pair);
    byId("events-extent").textContent = extent(this.pair);
    this.selected = null;
    this.reset();
  }

  room() {
    return Math.max(LEAST_WIDTH, this.area.clientWidth);
  }

  focusIn(run) {
    const [row, index] = this.pair.focus;
    return run.lanes[row][index] ?? run.lanes[row].at(-1) ?? run.events[0];
  }

  /** Shows the same steps around the focus by either clock. */
  reset() {
    const { pair, view } = this;
    const steps = layOut(pair, this.room())[0].width / PIXELS_PER_STEP;
    const last = Math.max(...pair.runs.flatMap((run) => run.events.map((event) => event.logical)));
    const focus = Math.min(...pair.runs.map((run) => this.focusIn(run)?.logical ?? Infinity));
    const first = Math.max(0, Math.min(focus - DATA.style.focusAt * steps, last - steps));
    // The runs' wall times have nothing in common, so they are lined up at the focus.
    view.origins = pair.runs.map((run) => (view.clock === "wall" ? (this.focusIn(run)?.wall ?? 0) : 0));
    const isNear = (event) => event.logical >= first && event.logical <= first + steps;
    const isTelling = (event) => view.clock === "logical" || event.kind !== "edge" || last < 2;
    this.show(this.bounds((event, run) => (isNear(event) && isTelling(event)) || event === this.focusIn(run)));
  }

  /** The start and span of the events that pass `test`, with a margin. */
  bounds(test = () => true) {
    const { clock, origins } = this.view;
    const times = this.pair.runs.flatMap((run, side) =>
      run.events.filter((it) => test(it, run)).map((it) => it[clock] - origins[side]),
    );
    const [least, most] = times.length ? [Math.min(...times), Math.max(...times)] : [0, 0];
    const margin = Math.max(0.5, 0.035 * (most - least));
    return { start: least - margin, span: most - least + 2 * margin };
  }

  /** Keeps some of the events in view. */
  show({ start, span }) {
    const all = this.bounds();
    const kept = Math.max(all.start - span / 2, Math.min(start, all.start + all.span - span / 2));
    Object.assign(this.view, { start: kept, span });
    this.draw();
  }

  zoom(factor, share = this.shareOfInterest()) {
    const { start, span } = this.view;
    const next = Math.max(Math.min(2, span), Math.min(span / factor, Math.max(span, 1.5 * this.bounds().span)));
    this.show({ start: start + share * (span - next), span: next });
  }

  /** How far across its panel the selected event is, or the focus; the middle if that is out of view. */
  shareOfInterest() {
    const { side, event } = this.selected ?? { side: 0, event: this.focusIn(this.pair.runs[0]) };
    const share = event ? place(this.panels[side], this.view, event)[0] / this.panels[side].width : 0.5;
    return share >= 0 && share <= 1 ? share : 0.5;
  }

  pan(share) {
    this.show({ start: this.view.start + share * this.view.span, span: this.view.span });
  }

  draw() {
    this.width = this.room();
    this.panels = layOut(this.pair, this.width);
    drawPicture(this.picture, this.pair, this.panels, this.view, this.width);
    this.select(this.selected);
  }

  /** Marks an event and the other end of its message, and tells about it. */
  select(selected) {
    this.selected = selected;
    this.picture.querySelectorAll(".cursor").forEach((cursor) => cursor.remove());
    const tip = byId("tip");
    tip.replaceChildren();
    if (!selected) return;
    const [{ event }, panel] = [selected, this.panels[selected.side]];
    const [x, y] = place(panel, this.view, event);
    if (x < 0 || x > panel.width) return;
    const ends = [event, event.message?.far].filter(Boolean).map((end) => place(panel, this.view, end));
    const halos = ends.map(([cx, cy]) => shape("circle", { cx, cy, r: 11, fill: INK, opacity: 0.22 }));
    const link = shape("polyline", { points: ends.join(" "), stroke: INK, "stroke-width": 6, opacity: 0.22 });
    this.picture.querySelectorAll(".lanes")[selected.side].append(shape("g", { class: "cursor" }, link, ...halos));
    const line = (words) => Object.assign(document.createElement("p"), { textContent: words });
    tip.append(...description(this.pair, panel.run, event).map(line));
    // It keeps clear of the message, if the window has room for that.
    const roomAbove = this.area.getBoundingClientRect().top + panel.top + y - 18;
    const isBelow = ends.length < 2 || ends[1][1] <= y || roomAbove < tip.offsetHeight;
    tip.style.left = `${Math.max(0, Math.min(panel.left + x - 40, this.width - tip.offsetWidth))}px`;
    tip.style.top = `${panel.top + y + (isBelow ? 18 : -18 - tip.offsetHeight)}px`;
  }

  /** Selects an event, and pans to it if need be. */
  goTo(side, event) {
    if (!event || !this.panels[side]) return;
    const share = place(this.panels[side], this.view, event)[0] / this.panels[side].width;
    this.select({ side, event });
    if (share < 0.02 || share > 0.98) this.pan(share - 0.5);
  }

  /** The panel under the pointer, and the pointer's place within its lanes. */
  under(pointer) {
    const box = this.picture.getBoundingClientRect();
    const [x, y] = [pointer.clientX - box.left, pointer.clientY - box.top];
    const panel = this.panels.findLast((it) => x >= it.edge && y >= it.top - HEADING_HEIGHT) ?? this.panels[0];
    return { panel, x: x - panel.left, y: y - panel.top };
  }

  pointAt(pointer) {
    const { panel, x, y } = this.under(pointer);
    const distance = (event) => Math.abs(place(panel, this.view, event)[0] - x);
    const event = nearest(panel.run.lanes[Math.floor(y / panel.pitch)] ?? [], distance);
    this.select(event && distance(event) <= REACH ? { side: panel.side, event } : null);
  }

  /** Tells whether the key has a meaning here. */
  press(key) {
    const { side, event } = this.selected ?? { side: 0, event: this.focusIn(this.pair.runs[0]) };
    const { lanes } = this.pair.runs[side];
    const lane = lanes[event?.row] ?? [];
    const { clock } = this.view;
    const onLane = (others) =>
      nearest(others.find((it) => it.length) ?? [], (it) => Math.abs(it[clock] - event[clock]));
    const otherLane = this.pair.runs[1 - side].lanes[event?.row] ?? [];
    const action = {
      ArrowLeft: () => this.goTo(side, lane[event.index - 1]),
      ArrowRight: () => this.goTo(side, lane[event.index + 1]),
      ArrowUp: () => this.goTo(side, onLane(lanes.slice(0, event.row).reverse())),
      ArrowDown: () => this.goTo(side, onLane(lanes.slice(event.row + 1))),
      Home: () => this.goTo(side, lane[0]),
      End: () => this.goTo(side, lane.at(-1)),
      Enter: () => this.goTo(side, event.message?.far),
      o: () => this.goTo(1 - side, otherLane[event.index] ?? otherLane.at(-1)),
      "+": () => this.zoom(ZOOM),
      "=": () => this.zoom(ZOOM),
      "-": () => this.zoom(1 / ZOOM),
      Escape: () => this.select(null),
    }[key === "O" ? "o" : key];
    if (event) action?.();
    return Boolean(action);
  }
}

function nearest(events, distance) {
  return events.reduce((best, event) => (best && distance(best) <= distance(event) ? best : event), undefined);
}

function listenToControls(graphs) {
  const buttons = {
    "pan-left": () => graphs.pan(-0.4),
    "pan-right": () => graphs.pan(0.4),
    "zoom-in": () => graphs.zoom(ZOOM),
    "zoom-out": () => graphs.zoom(1 / ZOOM),
    "show-all": () => graphs.show(graphs.bounds()),
    "reset-view": () => graphs.reset(),
  };
  Object.entries(buttons).forEach(([id, action]) => byId(id).addEventListener("click", action));
  graphs.pickers.forEach((picker) => picker.addEventListener("change", () => graphs.pick(graphs.pickers[1].value)));
  byId("clock").addEventListener("change", (change) => {
    graphs.view.clock = change.target.value;
    graphs.reset();
  });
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
  listenToControls(graphs);
  listenToPicture(graphs);
}
