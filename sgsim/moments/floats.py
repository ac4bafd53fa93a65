"""What float64 cannot tell from 0."""

#: Added to a divisor, it makes 0/0 into 0 and changes nothing else. As a root finder's absolute
#: tolerance, it leaves only the relative one.
TINY = 1e-300
#: The rounding error of a sum over rows or directions, as a share of its largest term.
SUM_ROUNDING = 1e-13
