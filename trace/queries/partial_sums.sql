-- The sum, step by step.
SELECT element, step, a, a_value, b, b_value, sum_after FROM partial_sums;
