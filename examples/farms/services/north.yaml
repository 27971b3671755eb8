blueprint: farm
params: {farm: north}
