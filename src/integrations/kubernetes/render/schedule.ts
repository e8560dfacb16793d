const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const DAYS = 'sun mon tue wed thu fri sat'.split(' ');
const FIELDS: [least: number, most: number, names?: string[]][] = [
  [0, 59],
  [0, 23],
  [1, 31],
  [1, 12, MONTHS],
  [0, 6, DAYS],
];

/** Whether a CronJob takes this schedule. */
export function isSchedule(text: string): boolean {
  if (/^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every (\d+[hms])+)$/.test(text)) return true;
  const words = text.toLowerCase().split(/\s+/);
  return (
    words.length === FIELDS.length &&
    FIELDS.every(([least, most, names = []], index) =>
      (words[index] as string).split(',').every((term) => {
        const match = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/0*[1-9]\d*)?$/.exec(term);
        const number = (word: string): number =>
          /^\d+$/.test(word) ? Number(word) : names.includes(word) ? least + names.indexOf(word) : Number.NaN;
        const [, from = String(least), to = from] = match ?? [];
        return match && least <= number(from) && number(from) <= number(to) && number(to) <= most;
      }),
    )
  );
}
