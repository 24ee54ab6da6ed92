-- Each finding's places, with their source.
SELECT p.rank, f.kind, p.role, p.file, p.line, trim(s.text) AS source
FROM finding_places p JOIN findings f USING (rank)
LEFT JOIN source_lines s ON s.file = p.file AND s.line = p.line;
