// A phone shows no scroll bar until it is touched. So mark each box that hides a part of what it holds, and the side on
// which it does. site.css draws the signs.
{
  const ROUNDING = 1; // In pixels.

  const mark = (box) => {
    const hidden = box.scrollWidth - box.clientWidth;
    box.classList.toggle("scrolls", hidden > ROUNDING);
    box.classList.toggle("more-left", box.scrollLeft > ROUNDING);
    box.classList.toggle("more-right", hidden - box.scrollLeft > ROUNDING);
  };

  const boxes = [...document.querySelectorAll("article :is(div, pre, .math)")].filter(
    (box) => getComputedStyle(box).overflowX === "auto",
  );
  // A box changes size when the phone is turned, an equation is typeset or an answer is unfolded. A sign changes its
  // height too, which an observer must leave to the next frame.
  const observer = new ResizeObserver((changes) =>
    requestAnimationFrame(() => changes.forEach((change) => mark(change.target))),
  );
  for (const box of boxes) {
    mark(box); // At once, so that the signs move nothing after the browser has gone to a link's anchor.
    observer.observe(box);
    box.addEventListener("scroll", () => mark(box), { passive: true });
  }
}
