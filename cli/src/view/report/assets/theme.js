// This runs before the page is painted, so that a dark page does not flash white.
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
