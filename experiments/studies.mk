# The demo, the scaling studies and the checks that need a cluster. The Makefile includes this file.

STUDIES := hcm dbscan chameleon
HPCCLUST := $(BIN)/hpcclust

.PHONY: demo scaling plots stored-timings stored-counts efficiency cluster-check

demo: $(READY)
	$(BIN)/python experiments/demo.py out/demo

# Resumes if it was interrupted; remove out/scaling to measure again. HOUSEHOLD=FILE adds DBSCAN on that file.
scaling: $(READY)
	@mkdir -p out/scaling
	status=0; \
	for study in $(STUDIES); do \
	    $(HPCCLUST) sweep experiments/$$study.toml -o out/scaling/timings.h5 || status=$$?; \
	    [ $$status -lt 2 ] || exit $$status; \
	done; \
	if [ -n "$$HOUSEHOLD" ]; then \
	    $(HPCCLUST) sweep experiments/dbscan.toml --input "$$HOUSEHOLD" -o out/scaling/timings.h5 || status=$$?; \
	fi; \
	$(HPCCLUST) report out/scaling/timings.h5 -o out/scaling --overwrite && exit $$status

plots: $(READY)
	$(HPCCLUST) report experiments/timings.h5 experiments/counts.h5 -o experiments/figures --overwrite

# Needs an idle machine.
stored-timings:
	rm -rf out/scaling
	$(MAKE) scaling
	cp out/scaling/timings.h5 experiments/timings.h5
	$(MAKE) plots

# Up to 64 ranks, for counts and not for times: needs 12 GB of memory, but no idle cores.
stored-counts: $(READY)
	@mkdir -p out && rm -f out/counts.h5
	$(HPCCLUST) doctor --compile
	for study in $(STUDIES); do \
	    $(HPCCLUST) sweep experiments/$$study.toml --profile counts -o out/counts.h5 || exit; \
	done
	cp out/counts.h5 experiments/counts.h5
	$(MAKE) plots

efficiency: $(READY)
	$(BIN)/python experiments/efficiency.py

# Needs root and Debian's slurmctld, slurmd, slurm-client, munge, openmpi-bin and libpmix-dev.
cluster-check: $(READY)
	$(BIN)/python -m pytest -q tests/cluster/check_open_mpi.py tests/cluster/check_slurm.py
