/* Puts gcov's counters on pages of their own, for counters.c. */
SECTIONS
{
	.counters (NOLOAD) : ALIGN(65536)
	{
		HIDDEN(counters_start = .);
		*(.bss.__gcov0.*)
		. = ALIGN(. + 1, 65536);
		HIDDEN(counters_end = .);
	}
}
INSERT AFTER .bss;
