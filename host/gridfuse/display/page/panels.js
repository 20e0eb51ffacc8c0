// The parts that are text. It is only ever set as text.

import { nameOf } from "./drawing.js";

const MOST_ROWS = 30;
export const part = (id) => document.getElementById(id);

export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function resized(parent, count, tag) {
  while (parent.children.length > count) parent.lastChild.remove();
  while (parent.children.length < count) parent.append(document.createElement(tag));
  return [...parent.children];
}

export function showAlert(level, headline, detail) {
  document.body.dataset.level = level;
  write(part("alert"), headline);
  write(part("detail"), detail);
}

// The level, the headline and the detail of a frame that is not stale.
export function verdictOf({ risk, silent, horizons }, { resting }, age) {
  const blind = silent.length ? `No data from ${silent.join(", ")}` : "";
  if (risk && risk.alert !== "none") {
    const word = risk.alert === "critical" ? "DANGER" : "WARNING";
    return [risk.alert, `${word}: collision in ${risk.time_to_collision.toFixed(1)} s`, blind || "At this speed and steering"];
  }
  if (blind) return ["warning", "Sensor lost", `${blind}. Its area is unknown.`];
  if (resting) return ["resting", "Standby: nothing moves", `The grid is ${age.toFixed(1)} s old. Any arrival wakes it.`];
  if (!risk) return ["unsure", "No risk estimate", "The path is not being checked"];
  if (risk.time_to_collision !== null) {
    return ["unsure", `Obstacle in ${risk.time_to_collision.toFixed(1)} s`, "At this speed and steering"];
  }
  const seen = `The path is seen free for ${risk.seen_for.toFixed(1)} s`;
  return [risk.seen_for >= horizons.at(-1) / 2 ? "none" : "unsure", "No collision predicted", seen];
}

export function listObjects({ objects }) {
  const distance = ({ x, y }) => Math.hypot(x, y);
  const nearest = [...objects].sort((one, other) => distance(one) - distance(other)).slice(0, MOST_ROWS);
  write(part("count"), `${objects.length} object${objects.length === 1 ? "" : "s, nearest first"}`);
  resized(part("objects"), nearest.length, "tr").forEach((row, n) => {
    const thing = nearest[n], speed = 3.6 * Math.hypot(thing.vx, thing.vy);
    const texts = [nameOf(thing), `${distance(thing).toFixed(1)} m`, `${speed.toFixed(0)} km/h`];
    row.className = thing.remote ? "remote" : "";
    resized(row, texts.length, "td").forEach((cell, column) => write(cell, texts[column]));
  });
}

function chip(name, failure, facts, flaws) {
  const found = Object.entries(flaws).filter(([, count]) => count).map(([what, count]) => `${count} ${what}`);
  const text = [failure, ...facts, ...found].filter(Boolean).join(", ");
  return [failure ? "failed" : found.length ? "flawed" : "", text ? `${name}: ${text}` : name];
}

export function showHealth({ link, sensors = {}, v2x = {} }, connected) {
  const chips = connected ? [] : [chip("Display", "no connection", [], {})];
  if (link) chips.push(chip("Link", link.error, [link.name], { dropped: link.dropped, restarts: link.restarts }));
  for (const [name, sensor] of Object.entries(sensors)) {
    chips.push(chip(name, sensor.silent && "silent", [], { "packets lost": sensor.lost_packets, silences: sensor.silences }));
  }
  if (v2x.position) {
    const sum = (start) => Object.entries(v2x).reduce((all, [key, n]) => all + (key.startsWith(start) ? n : 0), 0);
    chips.push(chip("Position", v2x.position !== "known" && v2x.position, [], {}));
    const traffic = [`${sum("sent_")} sent`, `${v2x.received ?? 0} received`];
    chips.push(chip("V2X", "", traffic, { dropped: sum("dropped_"), "send errors": v2x.send_errors }));
  }
  resized(part("health"), chips.length, "span").forEach((element, n) => {
    element.className = chips[n][0];
    write(element, chips[n][1]);
  });
}
