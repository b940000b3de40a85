/**
 * Undoes what Pulumi makes of an unquoted date, `2027-01-31 00:00:00 +0000 UTC`. It passes that to the program, and
 * `pulumi config set` writes it back to the file. Other text is returned as it is.
 */
export function fromGoTime(text: string): string {
  const [, date, time, hours, minutes] = /^(\d{4}-\d\d-\d\d) (\S+) ([-+]\d\d)(\d\d) \S+$/.exec(text) ?? [];
  if (!date) return text;
  return text.endsWith(" 00:00:00 +0000 UTC") ? date : `${date}T${time}${hours}:${minutes}`;
}
