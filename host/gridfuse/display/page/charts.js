// The camera's picture with its boxes, and the graph of risk.

import { ALERT_COLOURS, PANEL, REMOTE, colourOf, labeller, nameOf, stroke, surface } from "./drawing.js";

const DIM = "#a9b4c6", RULE = "#364156";

function say({ pen, width, height }, text) {
  Object.assign(pen, { fillStyle: DIM, textAlign: "center" });
  pen.fillText(text, width / 2, height / 2);
}

export function drawCamera({ camera }, picture) {
  const paper = surface("camera", PANEL), { pen, width, height } = paper;
  if (!picture) return say(paper, "No picture at this moment");
  const scale = Math.min(width / camera.size[0], height / camera.size[1]);
  const [wide, tall] = camera.size.map((side) => side * scale), left = (width - wide) / 2, top = (height - tall) / 2;
  pen.drawImage(picture, left, top, wide, tall);
  const boxes = camera.boxes.map((thing) => [thing, thing.box.map((edge, n) => edge * scale + (n % 2 ? top : left))]);
  for (const [thing, [x0, y0, x1, y1]] of boxes) {
    const corners = [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]];
    stroke(pen, corners, "white", 4);
    stroke(pen, corners, colourOf(thing), 2.5, thing.remote ? [6, 4] : []);
  }
  const label = labeller(paper);
  if (camera.age) label(`${camera.age.toFixed(2)} s earlier`, 0, height);
  for (const [thing, [x0, y0, x1]] of boxes) label(nameOf(thing), (x0 + x1) / 2, y0 - 2, thing.remote ? REMOTE : PANEL);
}

export function drawRisk({ risk, horizons }) {
  const paper = surface("risk", PANEL), { pen, width, height, em } = paper;
  if (!risk) return say(paper, "No estimate");
  const left = 3.9 * em, right = width - 1.5 * em, top = 0.8 * em, bottom = height - 2 * em, last = horizons.at(-1);
  const at = (seconds, chance) => [left + ((right - left) * seconds) / last, bottom - (bottom - top) * chance];
  if (risk.seen_for < last) {
    const [from] = at(risk.seen_for, 0), text = "path not seen free";
    pen.fillStyle = "#2d3646";
    pen.fillRect(from, top, right - from, bottom - top);
    Object.assign(pen, { fillStyle: DIM, textAlign: "right" });
    if (pen.measureText(text).width < right - from - 8) pen.fillText(text, right - 4, top + em);
  }
  Object.assign(pen, { fillStyle: DIM, textAlign: "right" });
  for (const chance of [0, 0.5, 1]) {
    stroke(pen, [at(0, chance), at(last, chance)], chance === 0.5 ? DIM : RULE, 1, chance === 0.5 ? [4, 5] : []);
    pen.fillText(`${100 * chance}%`, left - 8, at(0, chance)[1]);
  }
  pen.textAlign = "center";
  for (let seconds = 0; seconds <= last + 1e-6; seconds++) {
    stroke(pen, [at(seconds, 0), at(seconds, 1)], RULE, 1);
    pen.fillText(`${seconds} s`, at(seconds, 0)[0], bottom + em);
  }
  const colour = ALERT_COLOURS[risk.alert], curve = horizons.map((seconds, n) => at(seconds, risk.probability[n]));
  stroke(pen, curve, colour, 4);
  pen.lineTo(right, bottom);
  pen.lineTo(curve[0][0], bottom);
  pen.fillStyle = `${colour}44`;
  pen.fill();
}
