#pragma once

#define Q8C_VERSION "0.2.0"
