// Graph files, and generated folders that build without ckw. None of it needs a device.
#pragma once

#include "ckw/offline/files.h"
#include "ckw/offline/folder.h"
#include "ckw/offline/graph_file.h"
