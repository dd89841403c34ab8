for (const player of document.querySelectorAll(".player")) {
  const [svg, button, slider, clock] = ["svg", "button", "input", "output"].map((tag) => player.querySelector(tag));
  const seconds = (slider.max = svg.dataset.seconds);
  const show = () => {
    slider.value = svg.getCurrentTime() % seconds;
    clock.value = `${(svg.getCurrentTime() % seconds).toFixed(1)} s`;
    button.textContent = svg.animationsPaused() ? "Play" : "Pause";
  };
  button.onclick = () => (svg.animationsPaused() ? svg.unpauseAnimations() : svg.pauseAnimations());
  slider.oninput = () => {
    svg.pauseAnimations();
    svg.setCurrentTime(Math.min(slider.value, seconds - 0.001));
  };
  setInterval(show, 100);
}
