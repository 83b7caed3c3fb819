// Everything on the open page that a reader cannot see, and is not told how to see.
async (screenWidth) => {
  const ROUNDING = 1; // In pixels.
  await window.MathJax?.startup.promise;
  document.querySelectorAll("details").forEach((answer) => (answer.open = true));
  // The signs are set in the frame after a box has changed its size.
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);

  const faults = [];
  const note = (fault, box) => faults.push(`${fault}: <${box.localName}> ${box.textContent.trim().slice(0, 60)}`);
  if (document.documentElement.scrollWidth > screenWidth) faults.push("the page scrolls sideways");

  const check = (box) => {
    const { overflowX } = getComputedStyle(box);
    if (box.localName === "mjx-assistive-mml") return; // It is for screen readers, and hidden on purpose.
    if (box.getBoundingClientRect().right > screenWidth + ROUNDING) return note("leaves the screen", box);
    if (overflowX === "visible") return [...box.children].forEach(check);

    const hidden = box.scrollWidth - box.clientWidth;
    const hasSign = getComputedStyle(box, "::before").content.includes("Scroll");
    if (hidden <= ROUNDING) return hasSign && note("has a sign, but fits", box);
    if (overflowX !== "auto") return note("cannot be scrolled", box);
    if (!hasSign) note("has no sign that it scrolls", box);
    const start = box.firstElementChild?.getBoundingClientRect();
    if (start?.left < box.getBoundingClientRect().left - ROUNDING) note("starts out of reach", box);
  };
  check(document.querySelector("article"));
  return faults;
}
