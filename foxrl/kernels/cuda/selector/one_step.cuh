// Reference: plugins/selector/one_step.py. There is nothing to choose, so acting/box.cuh does it all.
#pragma once

struct OneStep {};
