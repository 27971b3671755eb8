blueprint: farm
params: {farm: south}
