// The clock of a recording, and its controls.

import { part, write } from "./panels.js";

const LONGEST_STEP = 1;
const clockText = (seconds) => `${Math.floor(seconds / 60)}:${(Math.floor((seconds % 60) * 10 + 1e-3) / 10).toFixed(1).padStart(4, "0")}`;

export class Player {
  seconds = 0;
  duration = 0;
  playing = true;
  #ticked = performance.now();

  constructor(changed) {
    const seek = (seconds) => {
      this.seconds = Math.max(0, Math.min(seconds, this.duration));
      changed();
    };
    const toggle = () => {
      this.playing = !this.playing;
      this.#ticked = performance.now();
      seek(this.playing && this.seconds >= this.duration ? 0 : this.seconds);
    };
    part("play").onclick = toggle;
    part("seek").oninput = ({ target }) => {
      this.playing = false;
      seek(target.valueAsNumber);
    };
    addEventListener("keydown", ({ key, target }) => {
      if (target !== document.body) return;
      if (key === " ") toggle();
      if (key === "ArrowLeft" || key === "ArrowRight") seek(this.seconds + (key === "ArrowLeft" ? -1 : 1));
    });
  }

  tick(duration) {
    const now = performance.now(), step = Math.min((now - this.#ticked) / 1000, LONGEST_STEP);
    [this.#ticked, this.duration] = [now, duration];
    if (this.playing) this.seconds = Math.min(this.seconds + step * part("speed").value, duration);
    this.playing &&= this.seconds < duration;
    Object.assign(part("seek"), { max: duration, value: this.seconds });
    write(part("play"), this.playing ? "Pause" : "Play");
    write(part("clock"), `${clockText(this.seconds)} / ${clockText(duration)}`);
    return this.seconds;
  }
}
