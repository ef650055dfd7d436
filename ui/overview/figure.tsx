import type { ReactNode } from "react";

interface Props {
  name: string;
  value: string | number;
  note?: ReactNode;
  /** Colours it, unless it is zero. */
  tone?: string;
  href?: string | undefined;
}

export function Figure({ name, value, note, tone, href }: Props): ReactNode {
  const Tag = href ? "a" : "div";
  return (
    <Tag className={`figure ${(value && tone) || "calm"}`} href={href}>
      <span>{name}</span> <strong>{value.toLocaleString()}</strong> <small>{note}</small>
    </Tag>
  );
}
