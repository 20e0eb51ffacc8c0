// The scene from above. The vehicle faces up, unless the world is kept still.

import { MOVING, PANEL, REMOTE, colourOf, labeller, nameOf, stroke, surface } from "./drawing.js";

const UNKNOWN = "#b0b7c1", VEHICLE = "#1464dc", RING = "#4a566b";
const USUAL_SPAN = 60;

export function drawAbove(frame, cells, { zoom, worldStill }) {
  const paper = surface("grid", UNKNOWN);
  const { pen, width, height, em } = paper, { grid } = frame;
  const span = cells ? Math.min(USUAL_SPAN, cells.width * grid.resolution) : USUAL_SPAN;
  const scale = (zoom * Math.max(width, height)) / span;
  const turn = worldStill ? 0 : Math.PI / 2 - frame.heading;
  const cos = scale * Math.cos(turn), sin = scale * Math.sin(turn);
  const middle = [width / 2, height * (worldStill ? 0.48 : 0.58)];
  const pixel = ([x, y]) => [middle[0] + cos * x - sin * y, middle[1] - sin * x - cos * y];
  const placed = (points, x, y, yaw) => {
    const c = Math.cos(yaw), s = Math.sin(yaw);
    return points.map(([u, v]) => pixel([x + c * u - s * v, y + s * u + c * v]));
  };
  const outline = ([back, front, right, left]) =>
    [[front, left], [back, left], [back, right], [front, right], [front, left]];
  const arrow = (x, y, vx, vy, barb) => {
    const tip = Math.hypot(vx, vy), neck = tip - barb / scale, side = barb / scale / 2;
    return placed([[0, 0], [tip, 0], [neck, side], [tip, 0], [neck, -side]], x, y, Math.atan2(vy, vx));
  };
  document.getElementById("wheel").style.rotate = `${-turn}rad`;

  if (cells) {
    pen.save();
    pen.transform(cos, -sin, -sin, -cos, ...middle);
    pen.imageSmoothingEnabled = scale * grid.resolution < 1; // or thin walls would fall between pixels
    pen.drawImage(cells, ...grid.corner, cells.width * grid.resolution, cells.height * grid.resolution);
    pen.restore();
    for (const [x, y, vx, vy] of grid.arrows) stroke(pen, arrow(x, y, vx, vy, 4), colourOf({ vx, vy }), 0.6);
  }
  drawRings(paper, middle, scale);

  if (frame.objects.some((thing) => thing.chances.length)) document.getElementById("dots").hidden = false;
  const tags = [];
  for (const thing of frame.objects) {
    const colour = colourOf(thing), along = thing.length / 2 + 3 / scale, across = thing.width / 2 + 3 / scale;
    const corners = placed(outline([-along, along, -across, across]), thing.x, thing.y, thing.yaw);
    thing.paths.forEach((path, number) => {
      const chance = thing.chances[number] ?? 1, dots = path.map(pixel);
      stroke(pen, dots, colour, 1 + 2 * chance, [2, 5]);
      pen.fillStyle = RING;
      if (chance < 0.95) pen.fillText(`${Math.round(100 * chance)}%`, dots.at(-1)[0] + 4, dots.at(-1)[1]);
    });
    stroke(pen, corners, colour, 3, thing.remote ? [6, 4] : []);
    pen.fillStyle = `${REMOTE}80`;
    if (thing.remote) pen.fill();
    if (Math.hypot(thing.vx, thing.vy) >= MOVING) stroke(pen, arrow(thing.x, thing.y, thing.vx, thing.vy, 10), colour, 3);
    const [x, y] = pixel([thing.x, thing.y]), rows = corners.map((corner) => corner[1]);
    const goesUp = pixel([thing.x + thing.vx, thing.y + thing.vy])[1] < y - em; // the label keeps off the arrow
    const bottom = goesUp ? Math.max(...rows) + 1.5 * em : Math.min(...rows) - 2;
    if (x > 0 && x < width && y > 0 && y < height) tags.push([nameOf(thing), x, bottom, thing.remote ? REMOTE : PANEL]);
  }
  if (frame.footprint) stroke(pen, placed(outline(frame.footprint), 0, 0, frame.heading), VEHICLE, 2);
  const dart = [[10, 0], [-9, 7], [-4, 0], [-9, -7], [10, 0]].map((point) => point.map((each) => each / scale));
  stroke(pen, placed(dart, 0, 0, frame.heading), VEHICLE, 1);
  pen.fillStyle = VEHICLE;
  pen.fill();

  const label = labeller(paper, [[middle[0] - 10, middle[0] + 10, middle[1] - 0.65 * em]]);
  if (!grid || grid.age) label(grid ? `cells from ${grid.age.toFixed(1)} s earlier` : "no grid is sent", 0, 2 * em);
  for (const tag of tags) label(...tag);
}

function drawRings({ pen, width, height }, [x, y], scale) {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100].find((metres) => metres * scale > 90) ?? 500;
  Object.assign(pen, { strokeStyle: `${RING}55`, fillStyle: RING, lineWidth: 1 });
  pen.setLineDash([]);
  for (let ring = 1; ring * step * scale < Math.hypot(width, height) * 0.6; ring++) {
    const radius = ring * step * scale;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.stroke();
    if (radius < x) pen.fillText(`${+(ring * step).toFixed(1)} m`, x - radius + 3, y);
  }
}
