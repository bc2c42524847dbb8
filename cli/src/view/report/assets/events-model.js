// Unpacks the windows that events.rs packs, and words what they show. view/window has laid them out.

const DATA = JSON.parse(byId("events-data")?.textContent ?? "null");
const UNMATCHED = -2;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function duration(nanos) {
  const [size, unit] = nanos >= 1e9 ? [1e9, "s"] : nanos >= 1e6 ? [1e6, "ms"] : nanos >= 1e3 ? [1e3, "µs"] : [1, "ns"];
  return `${Number((nanos / size).toPrecision(4))} ${unit}`;
}

/** A run with its events as objects, in `lanes`. `highlights` are its own from the overlay. */
function unpackRun(run, highlights) {
  const { calls, style } = DATA;
  const lanes = run.tracks.map((track, row) =>
    track.map(([glyph, call, logical, entry, length, isBlocked, packed], index) => {
      const [peer, tag, bytes, races, farRow, farIndex, pen, choice] = packed ?? [];
      const [kind, message] = [style.glyphs[glyph], packed && { peer, tag, bytes, races, farRow, farIndex }];
      const isAtEnd = !isBlocked && (kind === "receive" || calls[call][0].startsWith("MPI_Init"));
      const times = { entry, length, logical, wall: isAtEnd ? entry + length : entry };
      return { kind, row, index, call: calls[call], choice: calls[choice], isBlocked, message, pen: style.pens[pen], ...times };
    }),
  );
  const events = lanes.flat();
  for (const { message } of events) {
    if (message) message.far = lanes[message.farRow]?.[message.farIndex];
  }
  const onTop = highlights.map(([row, index, pen]) => Object.assign(lanes[row][index], { pen: style.pens[pen] }));
  return { ...run, lanes, events, onTop };
}

/** Two runs, in the window that has both, with their overlay. */
function compare(names) {
  const placesIn = (frame) => names.map((name) => frame.runs.findIndex((run) => run.name === name));
  const frame = DATA.windows.find((it) => !placesIn(it).includes(-1));
  const places = placesIn(frame);
  const [focus, reason, call, forks, highlights, isWhole] = frame.overlays[Math.max(...places)][Math.min(...places)];
  const sides = places[0] <= places[1] ? highlights : [highlights[1], highlights[0]];
  const runs = places.map((place, side) => unpackRun(frame.runs[place], sides[side]));
  return { frame, runs, focus, reason, call: DATA.calls[call], forks, isWhole };
}

/** The runs that share a window with this one. */
function comparable(name) {
  const windows = DATA.windows.filter((it) => it.runs.some((run) => run.name === name));
  return new Set(windows.flatMap((it) => it.runs.map((run) => run.name)));
}

const callOf = ({ call: [name, place] }) => `${name} at ${place}`;

/** Follows the name of its lane. */
function deed(event) {
  if (!event) return "does nothing more";
  if (event.isBlocked && !event.message) return `is blocked in ${event.call[0]}`;
  if (!event.message) return `calls ${event.call[0]}`;
  const { peer, tag, bytes } = event.message;
  const envelope = tag === null ? "" : ` (tag ${tag}, ${counted(bytes, "byte")})`;
  return event.kind === "send" ? `sends to rank ${peer}${envelope}` : `receives from rank ${peer}${envelope}`;
}

function summary({ frame, runs, focus: [row, index], reason, call, isWhole }) {
  const [lane, events] = [frame.lanes[row], runs.map((run) => run.lanes[row][index])];
  const [left, right] = runs.map((run) => run.name);
  const where = call ? `on ${lane}, in ${callOf({ call })}` : `on ${lane}`;
  const deeds = `In ${left} it ${deed(events[0])}; in ${right} it ${deed(events[1])}.`;
  if (reason === "divergence") return `The runs first differ ${where}. ${deeds}`;
  if (reason === "difference") return `Within this window, the runs first differ ${where}. ${deeds}`;

  let agreement = `${left} and ${right} have the same events`;
  if (left === right) agreement = `This is ${left} alone`;
  else if (runs[0].pattern !== runs[1].pattern && !isWhole) agreement += " within this window";
  else if (!runs.every((run) => run.isComplete)) agreement += " as far as both go";
  if (reason === "race") return `${agreement}. MPI could have answered otherwise ${where}.`;
  const stopped = events.findIndex((event) => event?.isBlocked);
  if (reason === "stop" && stopped >= 0)
    return `${agreement}. In ${runs[stopped].name}, ${lane} stops in ${callOf(events[stopped])}.`;
  return `${agreement}.${reason === "stop" ? ` The ring is the last event of ${lane}.` : ""}`;
}

function extent({ frame, runs: [run], isWhole }) {
  if (isWhole) return "No event of these runs is left out.";
  return (
    `This is a window: it has ${run.events.length.toLocaleString("en")} of the ${counted(run.allEvents, "event")} ` +
    `of ${run.name}, on ${frame.lanes.length} of its ${counted(run.allLanes, "lane")}.`
  );
}

/** The lines of an event's tip. */
function description({ frame }, run, event) {
  const { message } = event;
  const far = message?.far && `${event.kind === "send" ? "Received" : "Sent"} by ${callOf(message.far)}.`;
  const number = (frame.skipped[event.row] + event.index + 1).toLocaleString("en");
  return [
    callOf(event),
    `In ${run.name}, ${frame.lanes[event.row]} ${deed(event)}.`,
    event.choice && `The message was chosen by ${callOf({ call: event.choice })}.`,
    far,
    message?.farRow === UNMATCHED && (event.kind === "send" ? "No receive of it is on record." : "Its send is not on record."),
    message?.races && "This message races: MPI could have delivered it in another order.",
    event.isBlocked
      ? `The call began at ${duration(event.entry)} and never returned.`
      : `Event ${number} of its lane. The call began at ${duration(event.entry)} and took ${duration(event.length)}.`,
  ].filter(Boolean);
}
