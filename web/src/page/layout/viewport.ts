/** The breakpoint of the mobile layout, which `page.css` repeats. */

/** Whether the page was opened on a narrow screen. It is constant, so that printing or rotating changes no state. */
export const IS_NARROW_VIEWPORT = matchMedia("(max-width: 40rem)").matches;
