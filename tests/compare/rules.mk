$(BUILD)/tests/compare/job: $(BUILD)/tests/compare/job.o
	$(LINK)

.PHONY: bench-queues

# Nothing outside can reach these servers, and the PID namespace takes them with it.
bench-queues: $(COMMAND) $(BUILD)/tests/compare/job ## compare with Slurm and task-spooler (as root)
	@unshare --net --uts --pid --mount-proc --kill-child $(PYTHON) -B tests/compare/compare.py $(BUILD)
