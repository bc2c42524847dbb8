// Which runs the event graphs show, which stretch of them, and which event is selected.

const PIXELS_PER_STEP = 28;
const LEAST_WIDTH = 260;
const ZOOM = 1.6;
/** How near to an event the pointer must be, in pixels. */
const REACH = 16;

class Graphs {
  constructor() {
    Object.assign(this, { area: byId("graphs"), pickers: [byId("left-run"), byId("right-run")] });
    this.picture = this.area.querySelector("svg");
  }

  /** All that decides the picture, for the page's address. */
  state() {
    const { clock, anchor, start, span } = this.view;
    const [left, right] = this.pair.runs.map((run) => run.name);
    return { left, right, clock, at: anchor.join("."), start: start.toFixed(2), span: span.toFixed(2) };
  }

  /** Takes what `state` gave. Whatever is missing or does not fit these runs gets its default. */
  restore({ left, right, clock, at, start, span }) {
    const { runs } = DATA.windows[0];
    this.view = { clock: clock === "wall" ? "wall" : "logical" };
    document.querySelector(`#clock [value=${this.view.clock}]`).checked = true;
    this.offer(0, () => true, comparable(left).size ? left : runs[0].name);
    this.pick(right ?? runs.at(1)?.name);
    const anchor = at?.split(".").map(Number);
    if (anchor?.length === 2 && this.pair.frame.lanes[anchor[0]]) this.lineUp(anchor);
    if (Number.isFinite(Number(start) + Number(span)) && span > 0) this.show({ start: Number(start), span: Number(span) });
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
        const group = element("optgroup", { label: setting });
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
    byId("events-notice").textContent =
      wanted && wanted !== right
        ? `The right side now shows ${right}, because this page cannot show ${wanted} beside ${left}.`
        : "";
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
    return eventAt(run, this.pair.focus);
  }

  /** The runs' wall times have nothing in common, so they are lined up at one event. */
  lineUp(anchor) {
    const { pair, view } = this;
    view.anchor = anchor;
    view.origins = pair.runs.map((run) => (view.clock === "wall" ? (eventAt(run, anchor)?.wall ?? 0) : 0));
  }

  /** Keeps the events that are in view. */
  switchClock(clock) {
    const offCentre = (panel, event) => Math.abs(place(panel, this.view, event)[0] / panel.width - 0.5);
    const inView = this.panels.map((panel) => panel.run.events.filter((event) => offCentre(panel, event) <= 0.5));
    const [first, focus] = [this.panels[0], this.focusIn(this.pair.runs[0])];
    const anchor = inView[0].includes(focus) ? focus : nearest(first.run.events, (event) => offCentre(first, event));
    const kept = new Set([anchor, ...inView.flat()]);
    this.view.clock = clock;
    this.lineUp(anchor ? [anchor.row, anchor.index] : this.pair.focus);
    this.show(this.bounds((event) => kept.has(event) && (event === anchor || this.isTelling(event))));
  }

  /** By the wall clock, MPI_Init and MPI_Finalize would push all else together. */
  isTelling(event) {
    return this.view.clock === "logical" || event.kind !== "edge" || this.pair.runs[0].lanes[event.row].length < 3;
  }

  /** Shows the same steps around the focus by either clock. */
  reset() {
    const { pair } = this;
    const steps = layOut(pair, this.room())[0].width / PIXELS_PER_STEP;
    const last = Math.max(...pair.runs.flatMap((run) => run.events.map((event) => event.logical)));
    const focus = Math.min(...pair.runs.map((run) => this.focusIn(run)?.logical ?? Infinity));
    const first = Math.max(0, Math.min(focus - DATA.style.focusAt * steps, last - steps));
    this.lineUp(pair.focus);
    const isNear = (event) => event.logical >= first && event.logical <= first + steps;
    this.show(this.bounds((event, run) => (isNear(event) && this.isTelling(event)) || event === this.focusIn(run)));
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
    this.onMove?.();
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
    const line = (words) => element("p", { textContent: words });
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
    for (const part of [byId("tip"), this.picture.querySelector(".cursor circle")]) {
      part?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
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

function eventAt(run, [row, index]) {
  return run.lanes[row][index] ?? run.lanes[row].at(-1) ?? run.events[0];
}

function nearest(events, distance) {
  return events.reduce((best, event) => (best && distance(best) <= distance(event) ? best : event), undefined);
}
