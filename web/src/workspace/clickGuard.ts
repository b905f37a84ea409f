const REPEAT_INTERVAL_MS = 1500;
const MAX_POINTER_MOVEMENT_PX = 4;

/** Ignore the second click of a double click if another control has moved under the pointer since the first. */
export function installClickGuard(): void {
  let previousClick: { event: MouseEvent; control: Element } | null = null;
  function suppressMisdirectedClick(event: MouseEvent) {
    const control = (event.target as Element).closest("label, button, a, summary");
    if (event.detail === 0 || !control) return; // a key press has no click count
    if (
      previousClick &&
      previousClick.control !== control &&
      event.timeStamp - previousClick.event.timeStamp < REPEAT_INTERVAL_MS &&
      Math.hypot(event.pageX - previousClick.event.pageX, event.pageY - previousClick.event.pageY) <=
        MAX_POINTER_MOVEMENT_PX
    ) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      previousClick = { event, control };
    }
  }
  document.addEventListener("click", suppressMisdirectedClick, true);
}
