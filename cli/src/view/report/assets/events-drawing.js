// Draws two runs side by side, as `racetrace plot --kind events` does. Every style is an attribute,
// so that the picture can be saved as it is.

const INK = "currentColor";
const RACING = "#2488cf";
const MARKED = "#e0620d";
const ARROWS = {
  ordinary: { colour: INK, opacity: 0.38, width: 1.1 },
  racing: { colour: RACING, opacity: 0.75, width: 1.2 },
  rival: { colour: "#e69f00", opacity: 1, width: 2.4, dashes: "5 4" },
  taken: { colour: MARKED, opacity: 1, width: 2.8 },
};
const GAP = 28;
const HEADING_HEIGHT = 34;
const AXIS_HEIGHT = 48;
const FONT = { family: "system-ui, sans-serif", size: 13 };
/** In a narrower picture, one run goes above the other. */
const LEAST_WIDTH_FOR_TWO = 720;

const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `${FONT.size}px ${FONT.family}`,
});
const widthOf = (words) => ruler.measureText(words).width;
const label = (x, y, words, more = {}) =>
  shape("text", { x, y, fill: INK, "dominant-baseline": "middle", ...more }, words);

/** Where the panels go: two, or one if both pickers name the same run. The lanes of one lie in its `left`, `top`, `width` and `height`. */
function layOut(pair, width) {
  const names = pair.frame.lanes;
  const pitch = Math.max(20, Math.min(60, 380 / names.length));
  const nameRoom = Math.max(...names.map(widthOf)) + 12;
  const cuts = pair.cuts.slice(0, pair.cuts[0].name === pair.cuts[1].name ? 1 : 2);
  const [isStacked, height] = [width < LEAST_WIDTH_FOR_TWO || cuts.length === 1, names.length * pitch];
  const panelWidth = isStacked ? width : (width - GAP) / 2;
  return cuts.map((cut, side) => {
    const edge = isStacked ? 0 : side * (panelWidth + GAP);
    const top = HEADING_HEIGHT + (isStacked ? side * (HEADING_HEIGHT + height + AXIS_HEIGHT) : 0);
    return { cut, side, edge, left: edge + nameRoom, top, width: panelWidth - nameRoom, height, pitch };
  });
}

/** `view` has the `clock`, and the `start` and `span` in view, measured from each run's `origins`. */
function place(panel, view, event) {
  const share = (event[view.clock] - view.origins[panel.side] - view.start) / view.span;
  return [share * panel.width, (event.row + 0.5) * panel.pitch];
}

function arrow([x0, y0], [x1, y1], { colour, opacity, width, dashes }, gap) {
  const length = Math.hypot(x1 - x0, y1 - y0) || 1;
  const [dx, dy] = [(x1 - x0) / length, (y1 - y0) / length];
  const head = Math.min(4 + 2.2 * width, 2.6 * gap);
  const back = (by, aside = 0) => `${(x1 - by * dx + aside * dy).toFixed(1)},${(y1 - by * dy - aside * dx).toFixed(1)}`;
  const line = { d: `M${back(length - gap)}L${back(gap + head)}`, stroke: colour, "stroke-width": width };
  const tip = `${back(gap)} ${back(gap + head, 0.42 * head)} ${back(gap + head, -0.42 * head)}`;
  const parts = [
    shape("path", dashes ? { ...line, "stroke-dasharray": dashes } : line),
    shape("polygon", { points: tip, fill: colour }),
  ];
  return shape("g", { opacity }, ...parts);
}

function mark(kind, [x, y], size = 4) {
  switch (kind) {
    case "send":
      return shape("circle", { cx: x, cy: y, r: size, fill: INK });
    case "receive":
      return shape("circle", { cx: x, cy: y, r: 0.9 * size, fill: "none", stroke: INK, "stroke-width": 0.38 * size });
    case "collective":
      return shape("rect", { x: x - size, y: y - size, width: 2 * size, height: 2 * size, fill: INK, opacity: 0.6 });
    case "blocked":
      return shape("path", { d: `M${x - 5},${y - 5}l10,10m0,-10l-10,10`, stroke: MARKED, "stroke-width": 2.6 });
    default:
      return shape("rect", { x: x - 1.2, y: y - 6, width: 2.4, height: 12, fill: INK, opacity: 0.6 });
  }
}

const band = (x, y, width, fill, opacity, height = 16) =>
  shape("rect", { x, y: y - height / 2, width, height, fill, opacity });
const shade = (x, y, width) => band(x, y, width, MARKED, 0.14);
const callBar = (x, y, width) => band(x, y, width, INK, 0.2, 7);

function drawLanes(pair, panel, view) {
  return panel.cut.lanes.flatMap((events, row) => {
    const y = (row + 0.5) * panel.pitch;
    const clamp = (x) => Math.max(0, Math.min(panel.width, x));
    const ends = [events[0], events.at(-1)].map((event) => (event ? clamp(place(panel, view, event)[0]) : 0));
    const shapes = [
      band(0, y, panel.width, INK, 0.07, 1.5),
      band(ends[0], y, Math.max(0, ends[1] - ends[0]), INK, 0.2, 1.5),
    ];
    if (pair.forks[row] !== null) {
      const from = events[pair.forks[row]] ? clamp(place(panel, view, events[pair.forks[row]])[0] - 10) : ends[1];
      shapes.unshift(shade(from, y, panel.width - from));
    }
    const calls = events.filter((it) => view.clock === "wall" && it.length && it.entry !== events[it.index - 1]?.entry);
    for (const event of calls) {
      const [from, to] = [event.entry, event.entry + event.length].map((wall) =>
        clamp(place(panel, view, { wall, row })[0]),
      );
      if (to - from > 1) shapes.push(callBar(from, y, to - from));
    }
    return shapes;
  });
}

/** The arrows at the focus come last, on top of the others. */
function drawMessages(pair, panel, view, size) {
  const [own, theirs] = [panel.side, 1 - panel.side].map((side) => pair.cuts[side].lanes[pair.focus[0]][pair.focus[1]]);
  const taken = ["start", "stop"].includes(pair.reason) ? undefined : own;
  const theirSend = theirs?.kind === "receive" ? theirs.message?.far : undefined;
  const sameSend = theirSend && panel.cut.lanes[theirSend.row][theirSend.index];
  const rival = taken && sameSend?.identity === theirSend?.identity ? sameSend : undefined;
  const [below, above] = [[], []];
  for (const event of panel.cut.events.filter((it) => it.message && (it.kind === "send" || !it.message.far))) {
    const [here, { far, races }] = [place(panel, view, event), event.message];
    const stub = (direction) => [here[0] + direction * 3 * size, here[1] - Math.min(18, 0.62 * panel.pitch)];
    const [from, to] = far
      ? [here, place(panel, view, far)]
      : event.kind === "send"
        ? [here, stub(1)]
        : [stub(-1), here];
    if (Math.max(from[0], to[0]) < 0 || Math.min(from[0], to[0]) > panel.width) continue;
    const isTaken = taken && (event === taken || far === taken);
    const style = isTaken ? "taken" : event === rival ? "rival" : races ? "racing" : "ordinary";
    const isOnTop = isTaken || event === rival;
    // Long arrows that only pass through would bury the others.
    const isFaint = !isOnTop && (from[0] < 0 || to[0] > panel.width);
    const look = isFaint ? { ...ARROWS[style], opacity: 0.35 * ARROWS[style].opacity } : ARROWS[style];
    (isOnTop ? above : below).push(arrow(from, to, look, size + 1));
  }
  return [...below, ...above];
}

function drawAxis(pair, panel, view) {
  const start = view.origins[panel.side] + view.start;
  const least = Math.max(1, (view.span * (view.clock === "wall" ? 80 : 50)) / panel.width);
  const power = 10 ** Math.floor(Math.log10(least));
  const every = [1, 2, 5, 10].map((it) => it * power).find((it) => it >= least);
  const [size, unit] = every >= 1e8 ? [1e9, "s"] : every >= 1e5 ? [1e6, "ms"] : [1e3, "µs"];
  const [shapes, bottom] = [[], panel.top + panel.height];
  for (let time = Math.max(0, Math.ceil(start / every) * every); time <= start + view.span; time += every) {
    const x = panel.left + ((time - start) / view.span) * panel.width;
    shapes.push(band(x - 0.5, panel.top + panel.height / 2, 1, INK, 0.06, panel.height));
    const words = String(view.clock === "wall" ? Number((time / size).toFixed(4)) : time);
    const fits = x + widthOf(words) / 2 < panel.left + panel.width;
    if (fits) shapes.push(label(x, bottom + 11, words, { "text-anchor": "middle", opacity: 0.7, "font-size": 12 }));
  }
  const name =
    view.clock === "wall" ? `wall time (${unit})` : `logical time${pair.isWhole ? "" : " within the window"}`;
  return [...shapes, label(panel.left + panel.width / 2, bottom + 30, name, { "text-anchor": "middle", opacity: 0.7 })];
}

function drawPanel(pair, panel, view) {
  const isInView = (event) => Math.abs(place(panel, view, event)[0] - panel.width / 2) <= panel.width / 2;
  const events = panel.cut.events.filter(isInView);
  const crowd = Math.max(1, ...panel.cut.lanes.map((lane) => lane.filter(isInView).length));
  const size = Math.max(1.3, Math.min(4, panel.width / crowd / 3));
  const marks = events.map((event) => mark(event.kind, place(panel, view, event), size));
  const focus = panel.cut.lanes[pair.focus[0]][pair.focus[1]];
  if (focus && pair.reason !== "start") {
    const [cx, cy] = place(panel, view, focus);
    marks.push(shape("circle", { class: "ring", cx, cy, r: 9.5, fill: "none", stroke: MARKED, "stroke-width": 2.2 }));
  }
  const name = (words, row) =>
    label(panel.left - 8, panel.top + (row + 0.5) * panel.pitch, words, { "text-anchor": "end" });
  const aside = shape(
    "tspan",
    { "font-weight": 400, "font-size": 13, opacity: 0.7, dx: 8 },
    panel.cut.isComplete ? `pattern ${panel.cut.pattern}` : "cut short",
  );
  const heading = label(panel.edge, panel.top - 18, panel.cut.name, { "font-weight": 700, "font-size": 15 });
  heading.append(aside);
  const lanes = { class: "lanes", x: panel.left, y: panel.top, width: panel.width, height: panel.height };
  const content = [...drawLanes(pair, panel, view), ...drawMessages(pair, panel, view, size), ...marks];
  return shape(
    "g",
    {},
    heading,
    ...pair.frame.lanes.map(name),
    ...drawAxis(pair, panel, view),
    shape("svg", lanes, ...content),
  );
}

/** Only what the picture can show. Gives the shapes and their lower edge. */
function drawLegend(pair, view, width, top) {
  const has = (test) => pair.cuts.some((cut) => cut.events.some(test));
  const differs = pair.forks.some((fork) => fork !== null);
  const ofKind = (kind) => has((it) => it.kind === kind) && [kind, (x, y) => mark(kind, [x + 18, y])];
  const ofArrow = (words, style) => [words, (x, y) => arrow([x - 5, y], [x + 29, y], ARROWS[style], 4)];
  const entries = [
    ...["send", "receive", "collective", "blocked"].map(ofKind),
    has((it) => it.message && !it.message.races) && ofArrow("message", "ordinary"),
    has((it) => it.message?.races) && ofArrow("racing message", "racing"),
    (differs || pair.reason === "race") && ofArrow("at the ring", "taken"),
    differs && ofArrow("the other run's choice", "rival"),
    differs && ["the lane differs", (x, y) => shade(x, y, 24)],
    view.clock === "wall" && ["inside a call", (x, y) => callBar(x, y, 24)],
  ];
  let [x, y] = [0, top];
  const shapes = entries.filter(Boolean).flatMap(([words, sample]) => {
    const room = 46 + widthOf(words);
    [x, y] = x + room > width ? [room, y + 22] : [x + room, y];
    return [sample(x - room, y), label(x - room + 30, y, words, { opacity: 0.8 })];
  });
  return [shapes, y + 14];
}

function drawPicture(picture, pair, panels, view, width) {
  const [legend, height] = drawLegend(pair, view, width, panels.at(-1).top + panels[0].height + AXIS_HEIGHT + 12);
  const attributes = {
    width,
    height,
    viewBox: `0 0 ${width} ${height}`,
    "font-family": FONT.family,
    "font-size": FONT.size,
  };
  Object.entries(attributes).forEach(([name, value]) => picture.setAttribute(name, value));
  picture.replaceChildren(...panels.map((panel) => drawPanel(pair, panel, view)), ...legend);
}
