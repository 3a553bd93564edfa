.PHONY: wheels check-wheels check-python-packages

wheels: ## manylinux2014 and musllinux wheels for x86-64 and aarch64, in the build folder
	@packaging/wheels/build $(BUILD)

check-wheels: wheels doubles ## install the wheels that can run here, and use them
	@tests/run $(BUILD) tests/python/wheels.sh

check-python-packages: all doubles ## install the Python package from a wheel, an sdist and git
	@tests/run $(BUILD) tests/python/packages.sh
