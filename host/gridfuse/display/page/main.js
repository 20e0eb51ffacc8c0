// Asks for one frame at a time, and decides whether what is on the screen can still be trusted.

import { drawAbove } from "./above.js";
import { drawCamera, drawRisk } from "./charts.js";
import { listObjects, part, showAlert, showHealth, verdictOf, write } from "./panels.js";
import { Player } from "./player.js";

const TIMEOUT_MS = 3000, RETRY_MS = 500, PLAYING_MS = 15, PAUSED_MS = 400, JUDGING_MS = 100, FIGURES_MS = 250;
const choice = { zoom: 1, worldStill: false, camera: 0 };
let state = { health: {} }, frame = null, pictures = [], shown = -1, fault = "", drawn = 0, drawing = 0;
let asked = null, veiling = [], wake = () => {};
const player = new Player(() => wake());

// The steady clock stops while some devices sleep, and the wall clock can be set back, so both count.
function stopwatch() {
  const steady = performance.now(), wall = Date.now();
  return () => Math.max(performance.now() - steady, Date.now() - wall) / 1000;
}

function judge() {
  // Counted from the request, so an answer that lay in a buffer or in a sleeping tab is as old as it really is.
  const since = asked ? asked() - state.waited : Infinity, left = state.good_for - since, age = state.age + since;
  const fresh = frame && !frame.stale && !fault && left > 0 && !document.hidden;
  for (const animation of veiling) animation.cancel();
  if (fresh) {
    // The browser ends this by itself, even if this script never runs again.
    const timing = { duration: 1000 * left, easing: "step-end", fill: "forwards" };
    veiling = [part("veil").animate({ opacity: [0, 1] }, timing), part("banner").animate({ opacity: [1, 0] }, timing)];
    write(part("why"), "This page has stopped");
    return showAlert(...verdictOf(frame, state, age));
  }
  const late = frame?.silent.length ? `No data from ${frame.silent.join(", ")}` : "Results are not coming in time";
  const why = fault || state.halt || (frame ? late : "No data yet");
  write(part("why"), why);
  showAlert("stale", "No current data", frame && age >= 1 ? `${why}. This is ${age.toFixed(0)} s old.` : why);
}

function draw() {
  if (!frame) return;
  const { cameras } = frame;
  document.querySelector("main").classList.toggle("with-camera", cameras.length > 0);
  part("camera-panel").toggleAttribute("hidden", !cameras.length);
  part("next-camera").toggleAttribute("hidden", cameras.length < 2);
  write(part("next-camera"), cameras[choice.camera % cameras.length] ?? "");
  drawAbove(frame, pictures[0], choice);
  if (cameras.length) drawCamera(frame, pictures[1]);
  drawRisk(frame);
  Object.assign(document.body.dataset, { frame: frame.number, drawn: ++drawn });
}

// With the screen's next refresh, so that the next frame is on its way meanwhile.
function drawSoon() {
  cancelAnimationFrame(drawing);
  drawing = requestAnimationFrame(draw);
}

// Figures that changed with every frame could not be read.
function writeFigures() {
  if (frame) listObjects(frame);
  showHealth(state.health, !fault);
}

async function fetchFrame() {
  const query = new URLSearchParams({ shown, camera: choice.camera });
  if (state.mode === "recording") query.set("t", player.tick(state.duration));
  const watch = stopwatch(), camera = choice.camera;
  const response = await fetch(`frame?${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) return response.text();
  const bytes = await response.arrayBuffer();
  let end = 4 + new DataView(bytes).getUint32(0, true);
  const answer = JSON.parse(new TextDecoder().decode(bytes.slice(4, end)));
  if (answer.frame) {
    const files = answer.frame.bytes.map((size) => size && new Blob([bytes.slice(end, (end += size))]));
    const decoded = await Promise.all(files.map((file) => (file ? createImageBitmap(file) : null)));
    for (const picture of pictures) picture?.close();
    [frame, pictures, shown] = [answer.frame, decoded, camera === choice.camera ? answer.frame.number : -1];
    drawSoon();
  }
  [state, asked] = [answer, watch];
  part("player").toggleAttribute("hidden", state.mode !== "recording");
  write(part("title"), state.title);
  write(part("mode"), state.mode);
  return "";
}

function change(update) {
  return () => {
    update();
    draw();
    wake();
  };
}

part("closer").onclick = change(() => (choice.zoom = Math.min(choice.zoom * 1.4, 8)));
part("farther").onclick = change(() => (choice.zoom = Math.max(choice.zoom / 1.4, 0.125)));
part("turn").onclick = change(() => part("turn").setAttribute("aria-pressed", (choice.worldStill = !choice.worldStill)));
part("next-camera").onclick = change(() => ([choice.camera, shown] = [choice.camera + 1, -1]));
new ResizeObserver(draw).observe(document.querySelector("main"));
document.addEventListener("visibilitychange", () => {
  asked = null;
  judge();
  wake();
});
setInterval(judge, JUDGING_MS);
setInterval(writeFigures, FIGURES_MS);

async function follow() {
  for (;;) {
    if (!document.hidden) {
      fault = await fetchFrame().catch(() => "No connection to gridfuse");
      if (fault) shown = -1; // the next server may have another run
      judge();
    }
    const idle = state.mode === "recording" ? (player.playing ? PLAYING_MS : PAUSED_MS) : 0;
    const wait = fault || document.hidden ? RETRY_MS : idle;
    if (wait) await new Promise((resolve) => setTimeout((wake = resolve), wait));
  }
}

follow();
