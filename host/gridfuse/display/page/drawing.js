// What the canvases share.

export const PANEL = "#1c2330";
export const REMOTE = "#7a2fd0";
export const ALERT_COLOURS = { none: "#4d94ff", warning: "#ffb21e", critical: "#ff4550" };
export const MOVING = 0.5;
const FIRST_REMOTE_ID = 2 ** 30;

// The canvas, cleared, with one unit to a CSS pixel. `em` is the size of text.
export function surface(id, background) {
  const canvas = document.getElementById(id);
  const width = canvas.clientWidth, height = canvas.clientHeight, density = Math.min(devicePixelRatio, 2);
  const across = Math.round(width * density), down = Math.round(height * density);
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const pen = canvas.getContext("2d", { alpha: false });
  const em = 0.9 * parseFloat(getComputedStyle(canvas).fontSize);
  pen.setTransform(density, 0, 0, density, 0, 0);
  Object.assign(pen, { fillStyle: background, font: `${em}px system-ui, sans-serif`, lineJoin: "round" });
  Object.assign(pen, { textAlign: "left", textBaseline: "middle" });
  pen.fillRect(0, 0, width, height);
  return { pen, width, height, em };
}

export function stroke(pen, points, colour, width, dashes = []) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
}

// The hue is the direction of travel, as for the cells.
export function colourOf({ vx, vy, remote }) {
  if (remote) return "black";
  return Math.hypot(vx, vy) < MOVING ? "#667085" : `hsl(${Math.atan2(vy, vx)}rad 100% 40%)`;
}

export function nameOf(thing) {
  const kind = thing.remote && thing.remote !== "object" ? thing.remote : (thing.class ?? "").replace("_", "-");
  return `${thing.remote ? `V2X ${thing.id % FIRST_REMOTE_ID}` : thing.id} ${kind}`.trim();
}

// Returns a function that puts a label above a point, moved a little if another, or one of `taken`, is in the way.
export function labeller({ pen, width, em }, taken = []) {
  const tall = 1.3 * em;
  return (text, middle, bottom, colour = PANEL) => {
    const wide = pen.measureText(text).width + 8;
    const x = Math.max(0, Math.min(middle - wide / 2, width - wide));
    const isClear = (y) => y >= 0 && !taken.some(([l, r, top]) => l < x + wide && x < r && Math.abs(y - top) < tall);
    const y = [1, 2, 0, 3, -1].map((rows) => Math.max(bottom, tall) - rows * (tall + 1)).find(isClear);
    if (y === undefined) return;
    taken.push([x, x + wide, y]);
    pen.fillStyle = `${colour}d0`;
    pen.fillRect(x, y, wide, tall);
    pen.fillStyle = "white";
    pen.fillText(text, x + 4, y + tall / 2 + 1);
  };
}
