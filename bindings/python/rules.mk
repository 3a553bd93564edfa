.PHONY: check-python-packages

check-python-packages: all ## install the Python package from a wheel, an sdist and git
	@tests/run $(BUILD) tests/python/packages.sh
