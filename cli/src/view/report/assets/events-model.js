// Unpacks the windows that events.rs packs, and compares two runs within one.

const KINDS = ["edge", "send", "receive", "collective"];
const UNMATCHED = -2;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function duration(nanos) {
  const [size, unit] = nanos >= 1e9 ? [1e9, "s"] : nanos >= 1e6 ? [1e6, "ms"] : nanos >= 1e3 ? [1e3, "µs"] : [1, "ns"];
  return `${Number((nanos / size).toPrecision(4))} ${unit}`;
}

/** A cut with its events as objects, in `lanes`. A blocked call is one more event at its lane's end. */
function unpackCut(cut, calls) {
  const lanes = cut.stretches.map((stretch, row) => {
    const events = stretch.events.map(([kind, call, identity, step, entry, length, message], index) => {
      const [peer, tag, bytes, races, farRow, farIndex] = message ?? [];
      const isAtExit = KINDS[kind] === "receive" || calls[call][0].startsWith("MPI_Init");
      return {
        kind: KINDS[kind],
        row,
        index,
        call: calls[call],
        identity,
        entry,
        length,
        logical: step,
        wall: isAtExit ? entry + length : entry,
        message: message && { peer, tag, bytes, races, farRow, farIndex },
      };
    });
    if (stretch.blocked !== null) {
      const last = events.at(-1) ?? { logical: -1, entry: 0, length: 0 };
      const time = { logical: last.logical + 1, wall: last.entry + last.length };
      events.push({ kind: "blocked", row, index: events.length, call: calls[stretch.blocked], ...time });
    }
    return events;
  });
  const events = lanes.flat();
  for (const { message } of events) {
    if (message) message.far = lanes[message.farRow]?.[message.farIndex];
  }
  return { ...cut, lanes, events };
}

/** As `Cut::first_difference` in the analyzer. */
function firstDifference(cuts, row) {
  const [own, theirs] = cuts.map((cut) => cut.stretches[row]);
  const compared = cuts.every((cut) => cut.isComplete)
    ? Math.max(own.events.length, theirs.events.length)
    : Math.min(own.certain, theirs.certain);
  const [ownEvents, theirEvents] = cuts.map((cut) => cut.lanes[row]);
  for (let index = 0; index < compared; index++) {
    if (ownEvents[index]?.identity !== theirEvents[index]?.identity) return index;
  }
  return null;
}

/** Two runs, in the window that has both, and the place to look at. */
function compare(data, names) {
  const frame = data.windows.find((it) => names.every((name) => it.cuts.some((cut) => cut.name === name)));
  const cuts = names.map((name) =>
    unpackCut(
      frame.cuts.find((cut) => cut.name === name),
      data.calls,
    ),
  );
  const forks = frame.lanes.map((_, row) => firstDifference(cuts, row));
  const isWhole = cuts.every((cut) => cut.stretches.reduce((sum, it) => sum + it.events.length, 0) === cut.allEvents);
  const pair = { frame, cuts, forks, isWhole };

  const reference = names.indexOf(frame.cuts[0].name);
  if (reference >= 0 && cuts[1 - reference].reason === "divergence") {
    return { ...pair, focus: cuts[1 - reference].focus, reason: "divergence" };
  }
  const step = ([row, index]) => Math.min(...cuts.map((cut) => cut.lanes[row][index]?.logical ?? Infinity));
  const spots = forks.map((index, row) => [row, index]).filter(([, index]) => index !== null);
  const [earliest] = spots.sort((a, b) => step(a) - step(b));
  if (earliest) return { ...pair, focus: earliest, reason: isWhole ? "divergence" : "difference" };
  const marked = cuts.find((cut) => cut.reason === "stop") ?? cuts.find((cut) => cut.reason === "race");
  return { ...pair, focus: (marked ?? cuts[0]).focus, reason: marked?.reason ?? "start" };
}

/** The runs that share a window with this one. */
function comparable(data, name) {
  const windows = data.windows.filter((it) => it.cuts.some((cut) => cut.name === name));
  return new Set(windows.flatMap((it) => it.cuts.map((cut) => cut.name)));
}

const callOf = ({ call: [name, place] }) => `${name} at ${place}`;

/** Follows the name of its lane. */
function deed(event) {
  if (!event) return "does nothing more";
  if (event.kind === "blocked") return `is blocked in ${event.call[0]}`;
  if (!event.message) return `calls ${event.call[0]}`;
  const { peer, tag, bytes } = event.message;
  const envelope = tag === null ? "" : ` (tag ${tag}, ${counted(bytes, "byte")})`;
  return event.kind === "send" ? `sends to rank ${peer}${envelope}` : `receives from rank ${peer}${envelope}`;
}

function summary({ frame, cuts, focus: [row, index], reason, isWhole }) {
  const [lane, events] = [frame.lanes[row], cuts.map((cut) => cut.lanes[row][index])];
  const [left, right] = cuts.map((cut) => cut.name);
  const where = events.some(Boolean) ? `on ${lane}, in ${callOf(events.find(Boolean))}` : `on ${lane}`;
  const deeds = `In ${left} it ${deed(events[0])}; in ${right} it ${deed(events[1])}.`;
  if (reason === "divergence") return `The runs first part ${where}. ${deeds}`;
  if (reason === "difference") return `Within this window, the runs first differ ${where}. ${deeds}`;

  let agreement = `${left} and ${right} have the same events`;
  if (left === right) agreement = `This is ${left} alone`;
  else if (cuts[0].pattern !== cuts[1].pattern && !isWhole) agreement += " within this window";
  else if (!cuts.every((cut) => cut.isComplete)) agreement += " as far as both go";
  if (reason === "race") return `${agreement}. MPI could have answered otherwise ${where}.`;
  const stopped = events.findIndex((event) => event?.kind === "blocked");
  if (reason === "stop" && stopped >= 0)
    return `${agreement}. In ${cuts[stopped].name}, ${lane} stops in ${callOf(events[stopped])}.`;
  return `${agreement}.${reason === "stop" ? ` The ring is the last event of ${lane}.` : ""}`;
}

function extent({ frame, cuts: [cut], isWhole }) {
  if (isWhole) return "No event of these runs is left out.";
  return (
    `This is a window: it has ${cut.events.length.toLocaleString("en")} of the ${counted(cut.allEvents, "event")} ` +
    `of ${cut.name}, on ${frame.lanes.length} of its ${counted(cut.allLanes, "lane")}.`
  );
}

/** The lines of an event's tip. */
function description({ frame }, cut, event) {
  const { message } = event;
  const far = message?.far && `${event.kind === "send" ? "Received" : "Sent"} by ${callOf(message.far)}.`;
  const number = (frame.skipped[event.row] + event.index + 1).toLocaleString("en");
  return [
    callOf(event),
    `In ${cut.name}, ${frame.lanes[event.row]} ${deed(event)}.`,
    far,
    message?.farRow === UNMATCHED && (event.kind === "send" ? "No receive of it is on record." : "Its send is not on record."),
    message?.races && "This message races: MPI could have delivered it in another order.",
    event.kind !== "blocked" &&
      `Event ${number} of its lane. The call began at ${duration(event.entry)} and took ${duration(event.length)}.`,
  ].filter(Boolean);
}
