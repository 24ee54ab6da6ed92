-- The box around what was read from each input, and the line that read it.
SELECT element, tensor, count(*) AS loads, min(row) AS first_row, max(row) AS last_row,
       min(col) AS first_col, max(col) AS last_col, file, line
FROM loads
WHERE space IN ('global', 'const')
GROUP BY element, tensor, file, line;
