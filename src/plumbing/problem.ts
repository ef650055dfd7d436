export interface Place {
  readonly file: string;
  readonly line: number;
  readonly column: number;
  /** The line of the file, with a caret under the column. */
  readonly frame?: string;
}

/** One finding of the checker. docs/reference/problems.md explains each `code`. */
export interface Problem extends Place {
  readonly code: string;
  readonly severity: "error" | "warning";
  readonly message: string;
  readonly hint: string;
}

export function isError(problem: Problem): boolean {
  return problem.severity === "error";
}

export function formatProblem({ file, line, column, message, hint }: Problem): string {
  return `${file}:${line}:${column} ${message} ${hint}`;
}

/** Problems in the order of their files, each once. */
export function tidy(problems: readonly Problem[]): Problem[] {
  const unique = new Map(problems.map((problem) => [formatProblem(problem), problem]));
  return [...unique.values()].sort((a, b) => {
    if (a.file !== b.file) return a.file < b.file ? -1 : 1;
    return a.line - b.line || a.column - b.column;
  });
}
