-- The terms that only one of two traces has. First: ATTACH 'good.db' AS other;
SELECT 'missing' AS term, * FROM (
    SELECT a_tensor, a_row, a_col, b_tensor, b_row, b_col FROM other.terms
    EXCEPT SELECT a_tensor, a_row, a_col, b_tensor, b_row, b_col FROM main.terms)
UNION ALL
SELECT 'extra', * FROM (
    SELECT a_tensor, a_row, a_col, b_tensor, b_row, b_col FROM main.terms
    EXCEPT SELECT a_tensor, a_row, a_col, b_tensor, b_row, b_col FROM other.terms);
