export { finding } from "../catalogue.ts";
