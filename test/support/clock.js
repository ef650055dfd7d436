export { manualClock } from "holdfast/testing";
